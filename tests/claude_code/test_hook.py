import asyncio
import json
import subprocess
import threading
from types import SimpleNamespace

import pytest
from filelock import FileLock

from cachepin.claude_code.hook import BACKGROUND, spawn_service
from cachepin.claude_code.hook_entry import hook_command
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import stop_service
from cachepin.service import shutdown
from tests.support.processes import free_port, wait_until
from tests.support.raw_server import RawServer


def run_hook(home, port):
    return subprocess.run(
        ["sh", "-c", hook_command(home, port)], input="{}", capture_output=True, text=True, timeout=60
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


@pytest.mark.parametrize(
    ("background", "streams", "fixed_again", "ends"),
    [(True, 0, False, True), (True, 1, False, False), (True, 0, True, False), (False, 0, False, False)],
)
def test_after_undo_a_background_service_ends_once_drained(home, monkeypatch, background, streams, fixed_again, ends):
    monkeypatch.setattr(shutdown, "DRAINED_SECONDS", 0.01)
    if background:
        monkeypatch.setenv(BACKGROUND, "1")
    if fixed_again:
        home.create()
        home.undo_record.touch()
    service, ended = SimpleNamespace(home=home, streams=streams, last_used=0, feed=SimpleNamespace(last_watched=0)), []

    async def run():
        shutdown.Shutdown(service, lambda: ended.append(True)).stop("drained")
        await asyncio.sleep(0.1)

    asyncio.run(run())
    assert bool(ended) == ends
