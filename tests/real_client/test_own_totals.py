"""Our tokens are those that the server served, and our dollars the client's own."""

import json
from contextlib import ExitStack

import pytest

from cachepin.config.paths import claude_folder
from cachepin.simulator.replies import say, use_tool
from cachepin.simulator.server import Simulator
from tests.support.processes import cachepin, cachepin_json, serving, wait_until
from tests.support.terminal import interactive
from tests.support.warm import script_of

pytestmark = pytest.mark.client
SESSION = "5b1c2d3e-0000-4000-8000-000000000001"
SUGGESTED = "run the tests"
NAMES = {
    "input_tokens": "input_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_creation_tokens": "cache_creation_input_tokens",
    "output_tokens": "output_tokens",
}


def rows_of(kind):
    rows = []
    for path in claude_folder().glob(f"projects/*/{SESSION}.jsonl"):
        whole_lines = path.read_text().split("\n")[:-1]
        rows += [row for row in map(json.loads, whole_lines) if kind in (row["type"], row.get("subtype"))]
    return rows


def is_suggestion(body):
    return "SUGGESTION" in json.dumps(body["messages"][-1])


def script(body):
    if is_suggestion(body):
        return [say(SUGGESTED)]
    task = {"description": "look", "prompt": "SUBTASK: look", "subagent_type": "general-purpose"}
    return script_of(use_tool("Agent", **task, run_in_background=False))(body)


def take_a_turn(terminal, text):
    """Typing would cut off a suggestion that is under way, which the client then leaves out of its total."""
    turns = len(rows_of("turn_duration"))
    terminal.send(text)
    wait_until(lambda: len(rows_of("turn_duration")) > turns, 60)
    terminal.shows(SUGGESTED)


def leave(terminal):
    runs = len(rows_of("cost-state"))
    terminal.send("/exit")
    wait_until(lambda: len(rows_of("cost-state")) > runs, 60)


@pytest.mark.parametrize("source", ["transcripts", "companion", "proxy"])
def test_a_session_with_suggestions_a_subagent_a_compaction_and_a_resume(home, host, source):
    simulator = Simulator(script=script)
    url = host(simulator)
    with ExitStack() as stack:
        if source == "companion":
            cachepin("fix")
            stack.enter_context(serving(home))
        if source == "proxy":
            url = stack.enter_context(serving(home, "--upstream", url)).url
        options = {"url": url, "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "1"}
        with interactive("--session-id", SESSION, **options) as terminal:
            take_a_turn(terminal, "First of all.")
            take_a_turn(terminal, "And then.")
            terminal.send("/compact")
            wait_until(lambda: rows_of("compact_boundary"), 60)
            leave(terminal)
        with interactive("--resume", SESSION, **options) as terminal:
            take_a_turn(terminal, "Once more.")
            leave(terminal)
        found = cachepin_json("report")

    totals = found["totals"]
    for ours, theirs in NAMES.items():
        assert totals[ours] == sum(call.usage[theirs] for call in simulator.calls), ours
    assert totals["cost_usd"] == pytest.approx(rows_of("cost-state")[-1]["totalCostUSD"])
    assert (totals["unlisted_usd"] > 0) == (source != "proxy")
    assert (totals["requests"] == len(simulator.calls)) == (source != "transcripts")
    assert totals["unpriced_requests"] == 0
    assert len(found["sessions"][0]["agents"]) > 1
