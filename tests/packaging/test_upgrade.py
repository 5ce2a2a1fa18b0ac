"""An earlier release is installed, used, and then upgraded in place."""

import json
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from cachepin import __version__
from cachepin.claude_code.changes.companion import companion_folder
from cachepin.config.paths import claude_folder, resource
from cachepin.control.client import ServiceClient
from scripts.isolated import REPOSITORY
from tests.support import transcripts
from tests.support.bodies import PINNED, body
from tests.support.client import write_settings
from tests.support.impostor import impostor
from tests.support.needs import need, posix_only
from tests.support.processes import end_service, services_under, wait_until
from tests.support.sessions import KeyServer, ask_once

pytestmark = [posix_only, pytest.mark.tool]
RELEASES = {"0.1.0": "a63c236", "0.2.0": "0045575"}
ANOTHER_MODEL = ("--upstream-kind", "compatible")
COMMANDS = ("report", "misses", "status", "advise", "prices", "config", "model", "fix --dry-run")
TOKENS = ("requests", "input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    sources = {"new": REPOSITORY}
    for release, commit in RELEASES.items():
        archive = subprocess.run(["git", "archive", commit], cwd=REPOSITORY, capture_output=True)
        need(archive.returncode == 0, f"the commit {commit} in this clone", marker="tool")
        sources[release] = tmp_path_factory.mktemp(commit)
        subprocess.run(["tar", "-x", "-C", sources[release]], input=archive.stdout, check=True)
    for name, source in sources.items():
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder / name]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
    return {name: next((folder / name).glob("*.whl")) for name in sources}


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
def installation(tmp_path, wheels, release):
    installed = Installation(tmp_path / "installed")
    installed.install(wheels[release])
    assert installed.run("--version") == f"cachepin {release}\n"
    return installed


def service_version(home):
    found = ServiceClient.find(home)
    return found and found.version


def has_the_new_companion():
    source = resource("companion")
    installed = companion_folder(claude_folder())
    pairs = [(path, installed / path.relative_to(source)) for path in source.glob("hooks/**/*") if path.is_file()]
    return all(copy.is_file() and copy.read_bytes() == path.read_bytes() for path, copy in pairs)


@pytest.mark.parametrize("release", RELEASES)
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
    assert fields(new) >= fields(old) - {".status.proof.gain_usd"}  # which was wrong, and never documented
    installation.run("undo")
    assert path.read_bytes() == before


@pytest.mark.parametrize("release", ["0.1.0"])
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


@pytest.mark.parametrize("release", ["0.1.0"])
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


def tell_as_release_two(service, *moments, model="claude-sonnet-4-6"):
    """A report in that release's words, with a call for each moment."""
    usage = {"input_tokens": 3, "output_tokens": 10, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 70}
    step = {"kind": "step", "agent": "main", "model": model, "usage": usage}
    calls = [step | {"startedAt": moment * 1000, "endedAt": moment * 1000 + 900} for moment in moments]
    report = {"session": "c1", "client": "2.1.358", "project": "/work/shop", "model": model, "calls": calls}
    report["conversations"] = [{"agent": "main", "last": calls[-1]}]
    headers = {"authorization": f"Bearer {service.address.token}", "x-cachepin-protocol": "1"}
    url = f"http://127.0.0.1:{service.address.port}/_cachepin/companion/report"
    httpx.post(url, json=report, headers=headers, trust_env=False, timeout=60).raise_for_status()


@pytest.mark.parametrize("release", ["0.2.0"])
@pytest.mark.parametrize("next_to_run", ["the companion", "a command", "the old companion's next report"])
def test_with_no_route_it_ends_with_the_new_service_and_companion(home, wheels, installation, next_to_run):
    transcripts.write(*transcripts.turns([20] * 5, start=time.time() - 86400, version="2.1.358"))
    installation.run("fix")
    start = json.loads((companion_folder(claude_folder()) / "cachepin.json").read_text())["start"]
    subprocess.run(start, check=True)
    moments = [time.time() - ago for ago in (300, 200, 100)]
    for _ in range(2):
        tell_as_release_two(ServiceClient.find(home), *moments)
    assert json.loads(installation.run("report", "--json"))["totals"]["requests"] == 5 + 6

    installation.install(wheels["new"])
    assert service_version(home) == "0.2.0" and not has_the_new_companion()
    if next_to_run == "the companion":
        subprocess.run(start, check=True)
    elif next_to_run == "a command":
        installation.run("config")
    else:
        moments.append(time.time())
        tell_as_release_two(ServiceClient.find(home), moments[-1], model="claude-opus-4-6")
    wait_until(lambda: service_version(home) == __version__)
    assert has_the_new_companion()
    assert json.loads(installation.run("report", "--json"))["totals"]["requests"] == 5 + len(moments)
    wait_until(lambda: len(services_under(home.root)) == 2)


@pytest.mark.parametrize("release", ["0.2.0"])
def test_prompts_go_on_while_the_old_service_ends_a_reply(home, stack, wheels, installation):
    a = stack.enter_context(KeyServer("a"))
    path = write_settings({"env": a.env})
    installation.run("fix", *ANOTHER_MODEL)
    installation.install(wheels["new"])
    answer = a.answer
    go_on = threading.Event()
    a.answer = lambda request: (b"slowly" not in request.body or go_on.wait(100)) and answer(request)
    url = json.loads(path.read_text())["env"]["ANTHROPIC_BASE_URL"]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(httpx.post, f"{url}/v1/messages", json=body(system="slowly"), trust_env=False, timeout=100)
        wait_until(lambda: a.received)
        try:
            assert [ask_once().status, ask_once().status] == [200, 200]
            assert json.loads(installation.run("status", "--json"))["service"]["version"] == "0.2.0"
        finally:
            go_on.set()
    assert slow.result().is_success
    wait_until(lambda: service_version(home) == __version__)
    assert json.loads(installation.run("report", "--json"))["totals"]["requests"] == 3


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_stranger_cannot_pass_for_the_old_service(home, stack, wheels, installation):
    write_settings({"env": stack.enter_context(KeyServer("a")).env})
    installation.run("fix", *ANOTHER_MODEL)
    port = ServiceClient.find(home).address.port
    said = httpx.get(f"http://127.0.0.1:{port}/_cachepin/health", trust_env=False).content
    end_service(home)
    installation.install(wheels["new"])
    with impostor(port, lambda request: said) as stranger:
        assert ask_once().status == "blocked"
    assert {request.line.partition("?")[0] for request in stranger.received} == {"GET /_cachepin/health"}
