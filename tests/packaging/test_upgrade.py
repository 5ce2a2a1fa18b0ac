"""The last release is installed, used, and then upgraded in place."""

import json
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from cachepin import __version__
from cachepin.config.paths import claude_folder
from cachepin.control.client import ServiceClient
from scripts.isolated import REPOSITORY
from tests.support import transcripts
from tests.support.bodies import PINNED
from tests.support.client import write_settings
from tests.support.needs import need, posix_only
from tests.support.processes import end_service
from tests.support.sessions import KeyServer, ask_once

pytestmark = posix_only
RELEASE = "a63c236"
ANOTHER_MODEL = ("--upstream-kind", "compatible")
COMMANDS = ("report", "misses", "status", "advise", "prices", "config", "model", "fix --dry-run")
TOKENS = ("requests", "input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True)
    need(archive.returncode == 0, f"the commit {RELEASE} in this clone")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    for name, source in (("old", folder), ("new", REPOSITORY)):
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder / name]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
    return {name: next((folder / name).glob("*.whl")) for name in ("old", "new")}


class Installation:
    """An environment of its own, which borrows only the libraries from ours."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.python = folder / "bin" / "python"
        (next(folder.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def install(self, wheel):
        pip = [self.python, "-m", "pip", "install", "--no-deps", "--no-index", "--upgrade", wheel]
        subprocess.run(pip, check=True, capture_output=True)

    def run(self, *arguments):
        done = subprocess.run([self.python, "-m", "cachepin", *arguments], input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def all_json(self):
        return {command: json.loads(self.run(*command.split(), "--json")) for command in COMMANDS}


def fields(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(fields(inner, f"{path}.{name}") for name, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields(inner, f"{path}[]") for inner in value))
    return {path}


@pytest.fixture
def installation(tmp_path, wheels):
    installed = Installation(tmp_path / "installed")
    installed.install(wheels["old"])
    assert installed.run("--version") == "cachepin 0.1.0\n"
    return installed


@pytest.mark.parametrize("service", ["running", "down"])
def test_an_upgrade_keeps_history_hooks_routes_options_and_undo(home, stack, wheels, installation, service):
    a = stack.enter_context(KeyServer("a"))
    path = write_settings({"env": a.env}, Path(".claude/settings.local.json"))
    before = path.read_bytes()
    transcripts.write(*transcripts.turns([20, 20, 900] * 20, start=time.time() - 86400))
    transcripts.write(*transcripts.turns([20] * 5, start=time.time() - 86400), name="s1/subagents/agent-a.jsonl")
    installation.run("fix", *ANOTHER_MODEL)
    installation.run("config", "theme", "dark")
    for _ in range(3):
        ask_once()
    old = installation.all_json()
    shutil.rmtree(claude_folder() / "projects")
    if service == "down":
        installation.run("stop", "--force")

    installation.install(wheels["new"])
    assert [json.loads(installation.run("report", "--json"))["totals"][name] for name in TOKENS] == [
        old["report"]["totals"][name] for name in TOKENS
    ]
    routed = path.read_bytes()
    assert ask_once().status == 200 and json.loads(a.received[-1].body)["system"] == PINNED
    assert ServiceClient.find(home).version == __version__ and path.read_bytes() == routed
    assert list(path.parent.iterdir()) == [path]  # the old backup held the key
    new = installation.all_json()
    assert new["report"]["totals"]["requests"] == old["report"]["totals"]["requests"] + 1 == 69
    assert new["config"].items() >= old["config"].items() and new["config"]["theme"] == "dark"
    assert new["report"]["totals"]["cost_usd"] == pytest.approx(old["report"]["totals"]["cost_usd"])
    assert fields(new) >= fields(old)
    installation.run("undo")
    assert path.read_bytes() == before


def test_stored_history_gains_the_new_causes_where_its_transcripts_exist(wheels, installation):
    def causes():
        return {one["session"]: one["cause"] for one in json.loads(installation.run("misses", "--json"))}

    for session in ("kept", "gone"):
        miss = transcripts.reply(40, 9000, 52_000, session=session, verdict="tools_changed")
        path = transcripts.write(transcripts.reply(0, 0, 60_000, session=session), miss, name=f"{session}.jsonl")
    assert causes() == {"kept": "unknown", "gone": "unknown"}
    path.unlink()
    installation.install(wheels["new"])
    assert causes() == {"kept": "tools", "gone": "unknown"}
    assert json.loads(installation.run("report", "--json"))["totals"]["requests"] == 4


@pytest.mark.parametrize("record", ["kept", "lost"])
def test_a_route_of_the_old_release_gets_the_same_protection(home, stack, wheels, installation, record):
    a = stack.enter_context(KeyServer("a"))
    b = stack.enter_context(KeyServer("b"))
    path = write_settings({"theme": "dark"})
    installation.run("fix", "--upstream", a.url, *ANOTHER_MODEL)
    ask_once(**b.env)
    ask_once()
    assert (a.take(), b.take()) == ([{b.key}, {"subscription"}], [])

    if record == "lost":
        end_service(home)
        home.undo_record.unlink()
    installation.install(wheels["new"])
    ask_once(**b.env)
    ask_once()
    assert (a.take(), b.take()) == ([set()], [{b.key}])
    installation.run("undo")
    assert "cachepin" not in path.read_text() and "ANTHROPIC_BASE_URL" not in path.read_text()
