"""The main job on Windows, and the faults that only Windows has. scripts/check_wine.py runs these on Linux."""

import asyncio
import json
import stat
import subprocess
import threading
import winreg
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from cachepin.claude_code.settings.combined import Settings
from cachepin.config import windows_file_locks
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.service.windows_loop import new_loop
from cachepin.simulator.server import Simulator
from tests.support.bodies import PINNED, STAMP, body, session
from tests.support.client import write_settings
from tests.support.processes import CACHEPIN, cachepin, cachepin_json, end_service, failure
from tests.support.transcripts import reply, write

FIX = ("fix", "--upstream-kind", "compatible")


@pytest.fixture
def settings(host, monkeypatch, tmp_path):
    """In folders with spaces and other letters than ASCII."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "Zoë O'Neil 李"))
    monkeypatch.setenv("CACHEPIN_HOME", str(tmp_path / "Zoë's 李 data"))
    simulator = Simulator()
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator)}})
    yield SimpleNamespace(path=path, before=path.read_bytes(), simulator=simulator)
    end_service(Home.find())


@contextmanager
def held_open(path, seconds):
    with path.open("rb") as file:
        timer = threading.Timer(seconds, file.close)
        timer.start()
        yield
        timer.cancel()


def test_fix_the_hook_a_stream_and_undo(settings):
    cachepin(*FIX)
    cachepin("stop", "--force")
    values = json.loads(settings.path.read_bytes())
    (hook,) = values["hooks"]["UserPromptSubmit"][0]["hooks"]
    ran = subprocess.run([hook["command"], *hook["args"]], input=b'{"session_id": "s1"}', capture_output=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")

    url = f"{values['env']['ANTHROPIC_BASE_URL']}/v1/messages"
    answer = httpx.post(url, json=body(system=STAMP, stream=True), headers=session(), trust_env=False, timeout=60)
    assert "message_stop" in answer.text and settings.simulator.calls[-1].body["system"] == PINNED
    assert cachepin_json("report")["totals"]["requests"] == 1
    cachepin("undo")
    assert settings.path.read_bytes() == settings.before


@pytest.mark.parametrize("waits", [True, False])
def test_a_file_that_is_open_for_a_moment_is_waited_for(monkeypatch, waits):
    path = Path("service.json")
    save_json(path, 1)
    with held_open(path, 1):
        if waits:
            save_json(path, 2)
        else:
            monkeypatch.setattr(windows_file_locks, "_LONGEST_WAIT_SECONDS", 0)
            with pytest.raises(PermissionError):
                save_json(path, 2)
    assert path.read_text() == ("2\n" if waits else "1\n")


def test_settings_that_stay_open_are_fixed_and_undone(settings):
    with held_open(settings.path, 200):
        cachepin(*FIX)
        assert cachepin_json("status")["routed"]
        cachepin("undo")
    assert settings.path.read_bytes() == settings.before


def test_a_failed_fix_is_not_blamed_on_another_program(settings):
    import _winapi

    only_reading = 1
    handle = _winapi.CreateFile(str(settings.path), _winapi.GENERIC_READ, only_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
    assert "cannot be changed" in failure(*FIX)
    _winapi.CloseHandle(handle)
    assert cachepin_json("status")["warnings"] == [] and settings.path.read_bytes() == settings.before


def test_read_only_settings_are_undone(settings):
    cachepin(*FIX)
    for path in settings.path.parent.glob("settings.json*"):
        path.chmod(stat.S_IREAD)
    cachepin("undo")
    assert list(settings.path.parent.glob("settings.json*")) == [settings.path]
    assert settings.path.read_bytes() == settings.before


def test_piped_text_is_utf8():
    write(reply(cwd="C:\\李"))
    assert "李".encode() in subprocess.run([*CACHEPIN, "report", "--csv"], input=b"", capture_output=True).stdout


@pytest.mark.parametrize(("make_loop", "survives"), [(new_loop, True), (asyncio.ProactorEventLoop, False)])
def test_a_client_that_resets_as_it_is_accepted_leaves_the_listener_open(monkeypatch, make_loop, survives):
    accept = asyncio.IocpProactor.accept

    def fail_once(proactor, listener):
        monkeypatch.setattr(asyncio.IocpProactor, "accept", accept)
        failed = asyncio.get_running_loop().create_future()
        failed.set_exception(OSError(22, "The network name is no longer available", None, 64))
        return failed

    async def is_served():
        server = await asyncio.start_server(lambda _, writer: writer.write(b"!"), "127.0.0.1", 0)
        address = server.sockets[0].getsockname()
        await asyncio.sleep(0.2)
        try:
            reader, _ = await asyncio.open_connection(*address)
        except OSError:
            return False
        return await reader.read(1) == b"!"

    monkeypatch.setattr(asyncio.IocpProactor, "accept", fail_once)
    with asyncio.Runner(loop_factory=make_loop) as runner:
        assert runner.run(is_served()) == survives


def test_a_policy_in_the_registry_is_managed(monkeypatch):
    key = r"SOFTWARE\cachepin-test-policy"
    monkeypatch.setattr("cachepin.claude_code.settings.managed._POLICY_KEY", key)
    monkeypatch.delenv("CACHEPIN_MANAGED_SETTINGS_DIR")
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, key) as policy:
        winreg.SetValueEx(policy, "Settings", 0, winreg.REG_SZ, '{"disableAllHooks": true}')
    try:
        assert Settings.read(None).setting("disableAllHooks").managed
    finally:
        winreg.DeleteKey(winreg.HKEY_CURRENT_USER, key)
