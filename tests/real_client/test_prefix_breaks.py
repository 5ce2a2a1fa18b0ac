"""Every way in which the real clients break their prefix, and the ways in which they do not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cachepin.config.paths import Home
from cachepin.operations.changed_text import find_changed_text
from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.server import Simulator, say
from tests.support import late_mcp_server
from tests.support.client import (
    VERSIONS,
    claude,
    client_command,
    client_environment,
    conversation,
    long_task,
    write_settings,
)
from tests.support.processes import cachepin
from tests.support.transcripts import rebuilds, report

pytestmark = pytest.mark.client


def bulky(body):
    """Long replies, so that a rebuilt history is above every model's cache minimum."""
    return [say("A long answer. " * 1500)]


@pytest.fixture
def simulator():
    return Simulator(script=bulky)


@pytest.fixture
def url(serve, host, simulator):
    return serve(host(simulator)).url


@pytest.fixture
def losses(home, tmp_path):
    """The wire's losses. On a client that records its requests, transcripts alone must give the same."""

    def found(version):
        wire = [(rebuild.cause, rebuild.location) for rebuild in rebuilds(home) if rebuild.lost_tokens]
        if version == "2.1.358":
            alone = [rebuild for rebuild in rebuilds(Home(tmp_path / "no-proxy")) if rebuild.lost_tokens]
            assert [(rebuild.cause, rebuild.location) for rebuild in alone] == wire and all(
                rebuild.certain for rebuild in alone
            )
        return wire

    return found


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True, capture_output=True
    )


def repository():
    git("init")
    Path("a.txt").write_text("one")
    git("add", ".")
    git("commit", "-m", "first")


def second_prompt(version):
    """2.1.88 puts no marker after the block that changes, so only the same prompt could have been read past it."""
    return "Hello." if version == "2.1.88" else "Good day."


def system_block_with(simulator, words):
    return f"system[{next(n for n, block in enumerate(simulator.calls[-1].body['system']) if words in block['text'])}]"


@pytest.mark.parametrize("version", VERSIONS)
def test_consecutive_turns_subagents_and_a_new_session_lose_nothing(home, url, simulator, losses, version):
    simulator.script = long_task
    claude(version, "Do the task.", url=url)
    agents = [(agent.name, agent.parent, agent.totals.requests) for agent in report(home).sessions[0].agents]
    assert agents[1:] == [("general-purpose", "main", 3)] * 3
    simulator.script = bulky
    claude(version, "Something else entirely.", url=url)
    assert losses(version) == []


@pytest.mark.parametrize("version", VERSIONS)
def test_another_directory(url, simulator, losses, tmp_path, version):
    claude(version, "Hello.", "--model", "claude-sonnet-4-6", url=url)
    (other := tmp_path / "elsewhere").mkdir()
    claude(version, second_prompt(version), "--model", "claude-sonnet-4-6", url=url, cwd=other)
    assert losses(version) == [("system", system_block_with(simulator, "elsewhere"))]
    if version == "2.1.358":
        alone = Home(tmp_path / "no-proxy")
        assert "elsewhere" in find_changed_text(alone, rebuilds(alone)[-1].id)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_session_after_an_edit(home, url, simulator, losses, version):
    repository()
    claude(version, "Hello.", "--model", "claude-sonnet-4-6", url=url)
    Path("changed.txt").write_text("two")
    claude(version, second_prompt(version), "--model", "claude-sonnet-4-6", url=url)
    if version == "2.1.358":  # the status is in the first message, which a new session writes anyway
        assert losses(version) == [] and (rebuilds(home)[-1].cause, rebuilds(home)[-1].location) == (
            "cold",
            "messages[0]",
        )
    else:
        assert losses(version) == [("system", system_block_with(simulator, "changed.txt"))]


@pytest.mark.parametrize("edit", [False, True])
@pytest.mark.parametrize("version", VERSIONS)
def test_resuming(url, simulator, losses, version, edit):
    repository()
    claude(version, "Hello.", url=url)
    if edit:
        Path("changed.txt").write_text("two")
    claude(version, "And again.", "--continue", url=url)
    if version == "2.1.88":
        expected = [("system", system_block_with(simulator, "changed.txt")) if edit else ("history", "messages[0]")]
    else:
        names = [tool["name"] for tool in simulator.calls[-1].body["tools"]]
        expected = [("tools", f"tools[{names.index('Bash')}]")] * (version == "2.1.170")
    assert losses(version) == expected


@pytest.mark.parametrize("search", ["false", "true"])
@pytest.mark.parametrize("version", VERSIONS)
def test_an_mcp_server_connects_late(home, url, simulator, losses, version, search):
    servers = {"github": {"type": "stdio", "command": sys.executable, "args": [late_mcp_server.__file__]}}
    with conversation(version, url=url, ENABLE_TOOL_SEARCH=search) as ask:
        ask("Hello.")
        ask("Go on.")
        ask.control(subtype="mcp_set_servers", servers=servers)
        ask("And now?")
    assert b"mcp__github__late" in simulator.calls[-1].raw
    if search == "false":
        names = [tool["name"] for tool in simulator.calls[-1].body["tools"]]
        assert losses(version) == [("tools", f"tools[{names.index('mcp__github__late0')}]")]
        assert "MCP server github added 3 tools" in rebuilds(home)[-1].sentence
    elif version == "2.1.88":
        assert losses(version) == [("system", system_block_with(simulator, "Ask it about issues"))]
    else:
        assert losses(version) == []


@pytest.mark.parametrize("version", VERSIONS)
def test_compaction(home, url, losses, tmp_path, version):
    with conversation(version, url=url) as ask:
        for words in ("Hello.", "Go on.", "More.", "Yet more.", "/compact", "And now?"):
            ask(words)
    assert losses(version) == []
    for source in [home, Home(tmp_path / "no-proxy")][: 1 + (version == "2.1.358")]:
        assert (rebuilds(source)[-1].cause, rebuilds(source)[-1].location) == ("compaction", "messages[0]")


def test_a_switch_of_model_or_effort(url, losses):
    claude("2.1.358", "Hello.", url=url)
    claude("2.1.358", "Go on.", "--continue", "--model", "claude-sonnet-4-6", url=url)
    claude("2.1.358", "More.", "--continue", "--model", "claude-sonnet-4-6", "--effort", "low", url=url)
    assert [cause for cause, _ in losses("2.1.358")] == ["model", "parameters"]


def test_transcripts_alone_name_effort_lifetime_compaction_and_a_resume(home, host, simulator):
    url = host(simulator)

    def last_rebuild_after(prompt, *flags, **variables):
        before = len(rebuilds(home))
        claude("2.1.358", prompt, "--model", "claude-sonnet-4-6", *flags, url=url, **variables)
        return [(rebuild.cause, rebuild.lost_tokens > 0) for rebuild in rebuilds(home)[before:]]

    low = ("--continue", "--effort", "low")
    hour = {"ENABLE_PROMPT_CACHING_1H": "1"}
    assert last_rebuild_after("Hello.") == [("cold", False)]
    assert last_rebuild_after("Resumed.", "--continue") == []
    assert last_rebuild_after("Forked.", "--continue", "--fork-session") == []
    assert last_rebuild_after("Think less.", *low) == [("parameters", True)]
    simulator.cache = BreakpointCache()  # a public report shows the API reading nothing across this change
    assert last_rebuild_after("Last longer.", *low, **hour) == [("lifetime", True)]
    assert last_rebuild_after("/compact", *low, **hour) == []
    assert last_rebuild_after("And now?", *low, **hour) == [("compaction", False)]
    assert last_rebuild_after("Forked again.", "--continue", "--fork-session", **hour) == [("parameters", True)]


@pytest.mark.parametrize(
    ("version", "strip", "verdict"),
    [("2.1.170", False, "the stamp costs"), ("2.1.358", False, "the stamp costs"), ("2.1.358", True, "no difference")],
)
def test_the_audit(home, host, version, strip, verdict):
    simulator = Simulator(BreakpointCache(strip_stamp=strip))
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator), "CLAUDE_CODE_ATTRIBUTION_HEADER": "0"}})
    command, environment = ("audit", "--json", "--client", *client_command(version)), client_environment()
    assert "250,000" in cachepin(*command, input="n\n", env=environment, code=1).stderr and not simulator.calls
    assert json.loads(cachepin(*command, input="y\n", env=environment).stdout)["verdict"] == verdict
    assert home.audit.exists()
