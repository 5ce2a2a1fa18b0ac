import asyncio
import json
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock

from cachepin.claude_code.hook import spawn_service
from cachepin.claude_code.hook_entry import hook_command
from cachepin.claude_code.undo_record import ChangedFile, UndoRecord, save_record
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.keeper import KEEPER
from cachepin.control.launch import stop_service
from cachepin.control.status import StopWhen
from cachepin.service import shutdown
from tests.support.needs import posix_only
from tests.support.processes import free_port, wait_until
from tests.support.raw_server import RawServer

pytestmark = posix_only


def run_hook(home, port):
    return subprocess.run(
        ["sh", "-c", hook_command(home, port, Path("settings.json"), None)],
        input="{}",
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_hooks_that_run_together_start_one_service_in_silence_from_any_path(tmp_path):
    home, port, results = Home(tmp_path / "José's $HOME `files`"), free_port(), []
    threads = [threading.Thread(target=lambda: results.append(run_hook(home, port))) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    stop_service(home, client := ServiceClient.find(home))
    assert [(done.returncode, done.stdout + done.stderr) for done in results] == [(0, "")] * 3
    assert client.address.port == port


@pytest.mark.parametrize("stopped_meanwhile", [False, True])
def test_a_stop_beats_a_start_that_was_under_way_but_not_a_later_one(home, stopped_meanwhile):
    home.create()
    home.stopped_marker.touch()
    with FileLock(home.lock("service")):
        process = spawn_service(str(home.root), ["--port", "0"])
        if stopped_meanwhile:
            home.stopped_marker.touch()
    wait_until(lambda: process.poll() is not None or ServiceClient.find(home))
    assert (ServiceClient.find(home) is None) == stopped_meanwhile
    process.kill()
    process.wait()


def test_a_stranger_on_the_port_blocks_the_prompt(home):
    with RawServer(lambda request: request.reply(json.dumps({"version": "1"}).encode()) or "close") as stranger:
        done = run_hook(home, port := stranger.server_address[1])
    assert (done.returncode, done.stdout) == (2, "") and f"Another program holds port {port}" in done.stderr


@pytest.mark.parametrize("reason_to_stay", [None, "foreground", "a stream", "fixed again", "a running session"])
def test_after_undo_a_background_service_ends_once_drained(home, monkeypatch, reason_to_stay):
    monkeypatch.setattr(shutdown, "DRAINED_SECONDS", 0.01)
    if reason_to_stay != "foreground":
        monkeypatch.setenv(KEEPER, "1")
    if reason_to_stay == "fixed again":
        save_record(home, UndoRecord(files={"settings.json": ChangedFile()}))
    clients = [psutil.Process()] if reason_to_stay == "a running session" else []
    service = SimpleNamespace(
        home=home,
        streams=reason_to_stay == "a stream",
        last_used=0,
        feed=SimpleNamespace(last_watched=0),
        deliveries=SimpleNamespace(launches=SimpleNamespace(running_clients=lambda: clients)),
    )

    async def ends():
        ended = asyncio.Event()
        shutdown.Shutdown(service, ended.set).stop(StopWhen.DRAINED)
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), 0.3 if reason_to_stay else 30)
        return ended.is_set()

    assert asyncio.run(ends()) == (reason_to_stay is None)
