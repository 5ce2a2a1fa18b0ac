"""The host never runs two workers at once."""

import asyncio
from contextlib import aclosing

import psutil
import pytest

from cachepin.engine.host.worker_process import EngineHost
from cachepin.engine.protocol import WORKER_FLAG, EngineSettings, OrderKind
from tests.support.bodies import body, encode
from tests.support.needs import model_file
from tests.support.processes import CACHEPIN

pytestmark = pytest.mark.engine


def workers():
    return [child for child in psutil.Process().children() if child.is_running() and WORKER_FLAG in child.cmdline()]


def test_a_retry_during_the_restart_starts_no_second_worker(home):
    home.create()
    settings = EngineSettings(model=str(model_file("tiny-llama")), cache_folder=str(home.engine_cache))

    async def crash_and_retry():
        host = EngineHost(CACHEPIN, lambda: settings, lambda: None)
        endless = encode(body(max_tokens=100_000))
        async with aclosing(host.ask(OrderKind.MESSAGE, endless)) as answers:
            await anext(answers)
            psutil.Process(host.state.pid).kill()
            assert (await anext(answers)).failure
        try:
            await host.load()
            return len(workers())
        finally:
            await host.unload()

    assert asyncio.run(crash_and_retry()) == 1
