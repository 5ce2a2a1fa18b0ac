"""Undo needs nothing but the settings, and says so when it fails."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cachepin.claude_code import hook
from cachepin.config.paths import claude_folder
from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin, cachepin_json, end_service, failure
from tests.support.sessions import URL, Session, read

ANOTHER_MODEL = ("--upstream-kind", "compatible")
LOCAL = Path(".claude/settings.local.json")


def files_holding(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("place", ["user", "project"])
@pytest.mark.parametrize("lost", ["the record", "a part of it", "our folder", "all but the settings"])
@pytest.mark.slow
def test_with_our_files_lost(home, a, place, lost):
    path = write_settings({"env": a.env}, LOCAL if place == "project" else None)
    before = path.read_bytes()
    cachepin("fix", *ANOTHER_MODEL)
    home.undo_record.unlink()
    if lost == "a part of it":
        home.undo_record.write_text('{"files": {')
    elif lost != "the record":
        end_service(home)
        shutil.rmtree(home.root)
    if lost == "all but the settings":
        for ours in claude_folder().glob("*cachepin*"):
            ours.unlink()
        assert "ENABLE_TOOL_SEARCH" in cachepin("undo").stdout
        assert read(path) == {"env": a.env | {"ENABLE_TOOL_SEARCH": "false"}}
    else:
        assert "Restored" in cachepin("undo").stdout and path.read_bytes() == before


@pytest.mark.slow
def test_after_a_switcher_has_brought_an_earlier_route_back(a, b):
    path = write_settings({"env": a.env})
    cachepin("fix", *ANOTHER_MODEL)
    saved = read(path)["env"]
    write_settings(read(path) | {"env": b.env})
    cachepin("fix", *ANOTHER_MODEL)
    write_settings(read(path) | {"env": saved})
    cachepin("undo")
    assert read(path) == {"env": a.env}


@pytest.mark.parametrize("new_place", ["renamed", "far/away"])
@pytest.mark.slow
def test_after_the_project_was_moved(a, tmp_path, monkeypatch, new_place):
    before = write_settings({"env": a.env}, LOCAL).read_bytes()
    cachepin("fix", *ANOTHER_MODEL)
    monkeypatch.chdir(tmp_path / "home")
    os.renames(tmp_path / "project", tmp_path / new_place)
    if new_place == "far/away":
        assert "run `cachepin undo` inside it" in failure("undo")
        monkeypatch.chdir(tmp_path / new_place)
    cachepin("undo")
    assert (tmp_path / new_place / LOCAL).read_bytes() == before


def test_a_route_in_a_broken_file_is_a_failure(home, a):
    path = write_settings({"env": a.env})
    cachepin("fix", *ANOTHER_MODEL)
    routed = path.read_text()
    path.write_text(routed + "// a note")
    assert "undo` again" in failure("undo")
    path.write_text(routed)
    cachepin("undo")
    assert read(path) == {"env": a.env}


def test_running_sessions_keep_their_servers(home, a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    with Session() as plain, Session(**b.env) as alias:
        plain.ask()
        alias.ask()
        end_service(home)
        assert "Running sessions keep their server" in cachepin("undo").stdout
        assert plain.ask().status == alias.ask().status == 200
    assert (a.take(), b.take()) == ([set()] * 2, [{b.key}] * 2)
    assert not (claude_folder() / "settings.json").exists()


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("drafts", ["possible", "impossible"])
@posix_only
@pytest.mark.slow
def test_no_copy_of_a_key_is_left_in_a_project_or_in_our_folder(home, a, killed, drafts):
    if drafts == "impossible":
        (claude_folder() / ".git").mkdir()
    write_settings({"env": a.env}, LOCAL)
    dying = f"""
import os, sys
def die(event, arguments):
    if {killed} and event in ("os.rename", "os.truncate") and "settings.local" in str(arguments):
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
from cachepin.cli import main
main()"""
    done = subprocess.run([sys.executable, "-c", dying, "fix", *ANOTHER_MODEL], capture_output=True)
    assert done.returncode == (-signal.SIGKILL if killed and drafts == "possible" else 0)
    assert files_holding(a.key, Path()) == [LOCAL] and not files_holding(a.key, home.root)
    cachepin("undo")
    assert read(LOCAL) == {"env": a.env} and not files_holding(a.key, claude_folder())


@pytest.mark.parametrize("how", ["the user's word", "a new URL"])
@pytest.mark.slow
def test_a_fix_for_claude_takes_back_what_was_set_for_another_model(a, how):
    path = write_settings({"env": a.env})
    cachepin("fix", *ANOTHER_MODEL)
    assert read(path)["env"]["ENABLE_TOOL_SEARCH"] == "false"
    if how == "a new URL":
        write_settings(read(path) | {"env": read(path)["env"] | {URL: "https://api.anthropic.com"}})
    cachepin("fix", "--upstream-kind", "anthropic")
    assert "ENABLE_TOOL_SEARCH" not in read(path)["env"]
    assert not cachepin_json("fix")["changes"]


@pytest.mark.parametrize(("service", "routed", "code"), [("up", True, 0), ("down", True, 2), ("down", False, 1)])
@posix_only
def test_with_the_package_gone_a_prompt_goes_on_or_is_told_how_to_recover(home, a, service, routed, code):
    path = write_settings({"env": a.env})
    cachepin("fix", *ANOTHER_MODEL)
    command = read(path)["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    if service == "down":
        end_service(home)
    done = subprocess.run(
        ["sh", "-c", command.replace(hook.__file__, "/gone/hook.py")],
        env=os.environ | (read(path)["env"] if routed else a.env),
        input=json.dumps({"session_id": "s1"}),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (code, "")
    assert (f"in {path}, set {URL} back to {a.url}" in done.stderr) == (service == "down")
