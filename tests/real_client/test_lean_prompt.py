"""Loading on demand in the real client."""

import json
from pathlib import Path

import pytest

from cachepin.ledger.listings import read_items
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.listing import ItemKind
from cachepin.simulator.replies import use_tool
from cachepin.simulator.server import Simulator
from tests.support.client import claude
from tests.support.processes import cachepin, cachepin_json, end_service, serving
from tests.support.warm import script_of, share_read, shell, turns_of

pytestmark = pytest.mark.client
CLIENT = "2.1.358"
SESSION = "11111111-2222-4333-8444-555555555555"
UNSAVED = ("--session-id", SESSION, "--no-session-persistence")
TOOLS = {"ListAgents", "ReportFindings", "ScheduleWakeup", "Workflow"}


@pytest.fixture
def run(host):
    """run(script, *flags) gives the simulator, with the calls of that run alone."""
    url = host(simulator := Simulator())

    def run(script, *flags, **variables):
        simulator.script = script
        simulator.calls.clear()
        claude(CLIENT, "Hello.", *flags, url=url, **variables)
        return simulator

    return run


def whole_tools(call):
    return {tool["name"] for tool in call.body["tools"] if not tool.get("defer_loading")}


def lines_of(call):
    return set(json.dumps(call.body["messages"]).split("\\n"))


def results_in(call):
    blocks = [block for message in call.body["messages"] for block in message["content"] if isinstance(block, dict)]
    return [block for block in blocks if block["type"] == "tool_result"]


def test_first_requests_shrink_only_with_consent_and_tool_search(home, run):
    task = {"description": "look", "prompt": "SUBTASK", "subagent_type": "general-purpose", "run_in_background": False}
    delegating = script_of(use_tool("Agent", **task))
    working = script_of(shell("true"))

    def bodies(*flags, **variables):
        return [call.raw for call in run(working, *UNSAVED, *flags, **variables).calls]

    without_search = {"ENABLE_TOOL_SEARCH": "false"}
    plain, plain_without_search = bodies(), bodies(**without_search)
    (plain_subagent,) = turns_of(run(delegating), subagent=True)
    cachepin("fix")
    with serving(home):
        assert bodies() == plain
        cachepin("fix", "--lean-prompt")
        assert bodies(**without_search) == plain_without_search
        simulator = run(delegating)
    main, (subagent,) = turns_of(simulator)[0], turns_of(simulator, subagent=True)
    assert len(main.raw) <= 0.65 * len(plain[0])
    assert not TOOLS & whole_tools(main) and lines_of(main) >= TOOLS
    # A subagent has only two of the tools, and all else that it has is what any task needs.
    assert len(subagent.raw) <= 0.68 * len(plain_subagent.raw)
    assert TOOLS & lines_of(subagent) == TOOLS & whole_tools(plain_subagent) == {"ListAgents", "ReportFindings"}


def test_what_is_deferred_still_runs_and_is_whole_from_then_on(home, run):
    own_skill = Path(".claude/skills/run/SKILL.md")
    own_skill.parent.mkdir(parents=True)
    own_skill.write_text("---\nname: run\ndescription: Starts our shop\n---\nStart it.\n")
    cachepin("fix", "--lean-prompt")
    loading = use_tool("ToolSearch", query="select:ListAgents,ReportFindings", max_results=5)
    with serving(home):
        script = script_of(loading, use_tool("ListAgents"), use_tool("Skill", skill="simplify"))
        first, *_, last = turns_of(run(script, "--allowedTools", "Skill"))
        assert {"- simplify", "- loop", "- run: Starts our shop"} <= lines_of(first)
        assert [bool(result.get("is_error")) for result in results_in(last)] == [False] * 3
        cachepin("keep", "/loop")
        (later,) = turns_of(run(script_of()))
        status = cachepin_json("status")
    assert TOOLS & whole_tools(later) == {"ListAgents", "ReportFindings"}
    assert {"- simplify", "- loop", "- dataviz"} & lines_of(later) == {"- dataviz"}
    assert status["deferred"]["tools"] == ["ScheduleWakeup", "Workflow"]
    (receipt,) = status["proof"]["receipts"]
    assert (receipt["name"], receipt["count"]) == ("lean_prompt", 4)
    assert receipt["spent_usd"] > 0


def test_a_conversation_keeps_what_it_began_with(home, run):
    working = script_of(shell("true"))
    older = SESSION.replace("5", "6")
    whole = turns_of(run(working, "--session-id", older))
    cachepin("fix", "--lean-prompt")
    with serving(home):
        lean = turns_of(run(working, "--session-id", SESSION))
    cachepin("keep", "Workflow", "dataviz")

    def resume(turns, session, *flags):
        turns += turns_of(run(working, "--resume", session, *flags))
        assert share_read(turns) == 1
        assert turns[-1].body["tools"] == turns[0].body["tools"]

    with serving(home):
        resume(whole, older)
        resume(lean, SESSION)
    cachepin("config", "lean_prompt", "off")
    resume(lean, SESSION)
    end_service(home)
    resume(lean, SESSION, "--fork-session")
    assert len(lean[-1].raw) < 0.65 * len(whole[-1].raw)


def test_tools_that_the_client_appends_at_a_resume_rebuild_nothing_and_count_as_no_saving(home, run):
    cachepin("fix", "--lean-prompt")
    with serving(home):
        turns = turns_of(run(script_of(), "--session-id", SESSION))
        for _ in range(2):
            turns += turns_of(run(script_of(), "--resume", SESSION))
            assert share_read(turns) == 1
        cachepin("status")  # which has the service store all that it has heard
    with read_ledger(home) as ledger:
        assert {item.kind for item in read_items(ledger.db, SESSION) if item.tokens_saved} == {ItemKind.SKILL}
