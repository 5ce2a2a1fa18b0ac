import asyncio
import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from filelock import FileLock

from cachepin.claude_code import hook
from cachepin.claude_code.hook import spawn_service
from cachepin.claude_code.hook_entry import hook_command
from cachepin.claude_code.settings.undo_record import ChangedFile, UndoRecord, save_record
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, ServiceDownError
from cachepin.control.keeper import KEEPER
from cachepin.control.launch import ensure_service, stop_service
from cachepin.control.status import StopWhen
from cachepin.service import shutdown
from tests.support.client import write_settings
from tests.support.impostor import impostor
from tests.support.needs import posix_only
from tests.support.processes import cachepin, end_service, free_port, services_under, wait_until
from tests.support.raw_server import RawServer

pytestmark = posix_only


def run_hook(home, port, script=hook.__file__):
    return subprocess.run(
        ["sh", "-c", hook_command(home, port, Path("settings.json"), None).replace(hook.__file__, script)],
        env=os.environ | {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}/_cachepin/to/a"},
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


@pytest.mark.parametrize("asked", ["health", "health?challenge=00"])
def test_a_stranger_that_repeats_our_health_gets_no_prompt_and_no_token(home, asked):
    client = ensure_service(home, ["--port", "0"])
    port = client.address.port
    said = httpx.get(f"http://127.0.0.1:{port}/_cachepin/{asked}", trust_env=False).content
    assert [run_hook(home, port, script).returncode for script in (hook.__file__, "/gone/hook.py")] == [0, 0]
    end_service(home)
    with impostor(port, lambda request: said) as stranger:
        assert f"Another program holds port {port}" in run_hook(home, port).stderr
        assert run_hook(home, port, "/gone/hook.py").returncode == 2
        assert ServiceClient.find(home) is None
        with pytest.raises(ServiceDownError):
            client.status()
    assert not any("authorization" in request.headers for request in stranger.received)


@pytest.mark.parametrize("trick", ["passes the challenge on", "names our process", "names its own process"])
@pytest.mark.slow
def test_a_stranger_gains_nothing_from_our_service_on_another_port(home, trick):
    ours = ensure_service(home, ["--port", "0"]).address

    def health(request):
        said = httpx.get(f"http://127.0.0.1:{ours.port}{request.line.split()[1]}", trust_env=False).json()
        if trick != "passes the challenge on":
            del said["proof"]
        if trick == "names its own process":
            said["pid"] = os.getpid()
        return json.dumps(said).encode()

    with impostor(port := free_port(), health):
        assert run_hook(home, port).returncode == 2


@pytest.mark.parametrize("said", [b"[" * 3000, b"[1]", b"7", b"\xff", b'{"proof": null, "home": {}}'])
def test_no_reply_makes_the_hook_fail_which_would_let_the_prompt_pass(home, said):
    with impostor(port := free_port(), lambda request: said):
        assert hook.who_holds(str(home.root), port, home.identity) == hook.STRANGER


def test_a_reply_that_trickles_cannot_outlast_the_hook(home, monkeypatch):
    def trickle(request):
        while True:
            request.connection.sendall(b" ")
            time.sleep(0.02)

    monkeypatch.setattr(hook, "_ANSWER_SECONDS", 0.2)
    with RawServer(trickle) as stranger:
        assert hook.who_holds(str(home.root), stranger.server_address[1], home.identity) == hook.FROZEN


def test_no_command_line_shows_the_secret_in_a_url(home):
    url = "http://127.0.0.1:9/gateway/s3cret"
    address = ensure_service(home, ["--port", "0", "--upstream", url]).address
    psutil.Process(address.pid).kill()
    again = wait_until(lambda: (found := ServiceClient.find(home)) and found.address.pid != address.pid and found)
    assert url in again.address.arguments
    keeper, service = services_under(home.root)
    assert "s3cret" not in " ".join(keeper.cmdline() + service.cmdline())

    path = write_settings({"env": {"ANTHROPIC_BASE_URL": url}})
    cachepin("fix", "--upstream-kind", "compatible")
    hooks = json.dumps(json.loads(path.read_text())["hooks"])
    assert hook.MARK in hooks and "s3cret" not in hooks


def test_a_background_service_holds_none_of_its_starters_pipes(home):
    reading, writing = os.pipe()
    command = ["sh", "-c", hook_command(home, free_port(), Path("settings.json"), None)]
    subprocess.run(command, input=b"{}", stdout=writing, stderr=writing, pass_fds=[writing], check=True)
    os.close(writing)
    os.set_blocking(reading, False)
    assert os.read(reading, 1) == b"" and ServiceClient.find(home)
    os.close(reading)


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
        deliveries=SimpleNamespace(launches=SimpleNamespace(running_clients=lambda: clients), hold_routes=lambda: None),
    )

    async def ends():
        ended = asyncio.Event()
        shutdown.Shutdown(service, ended.set).stop(StopWhen.DRAINED)
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), 0.3 if reason_to_stay else 30)
        return ended.is_set()

    assert asyncio.run(ends()) == (reason_to_stay is None)
