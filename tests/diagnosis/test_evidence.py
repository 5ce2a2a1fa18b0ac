"""Each kind of evidence, and their order."""

import json
import time
from collections import Counter

import pytest

from cachepin.ledger.read.live import live_caches
from cachepin.ledger.read.reader import read_ledger
from cachepin.simulator.breakpoints import BreakpointCache
from tests.support import transcripts
from tests.support.bodies import MARKER, assistant, body, call, result, system, text, tool, user
from tests.support.processes import cachepin
from tests.support.transcripts import attachment, chained, prompt, reply, row
from tests.support.wire import counts, request

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}


def losses(home, *rows):
    transcripts.write(*chained(*rows))
    return [rebuild for rebuild in transcripts.rebuilds(home) if rebuild.lost_tokens]


def first(tools=(), **fields):
    content = [call(name, f"t{number}") for number, name in enumerate(tools)]
    return reply(0, 9000, 51_000, content=content, **{"version": "2.1.210"} | fields)


def miss(at=40, **fields):
    return reply(at, 9000, 52_000, **{"version": "2.1.210"} | fields)


CASES = {
    "verdict on messages": ([first(), miss(verdict="messages_changed")], "history", "verdict", True),
    "verdict on tools": ([first(), miss(verdict="tools_changed")], "tools", "verdict", True),
    "verdict over a change": ([first(), miss(hour=True, verdict="system_changed")], "system", "verdict", True),
    "verdict with no cause": ([first(), miss(verdict="unavailable")], "unknown", "none", False),
    "expiry over a verdict": ([first(), miss(900, verdict="tools_changed")], "expired", "expiry", False),
    "effort": ([first(effort="low"), miss(effort="max")], "parameters", "recorded change", False),
    "lifetime": ([first(hour=True), miss()], "lifetime", "recorded change", False),
    "client": ([first(), miss(version="2.1.211")], "system", "recorded change", False),
    "tool list": ([first(), attachment("deferred_tools_delta"), miss()], "tools", "recorded change", False),
    "instructions": ([first(), attachment("mcp_instructions_delta"), miss()], "system", "recorded change", False),
    "reminder in mid-loop": ([first(["Edit"]), attachment("task_reminder"), miss()], "history", "correlation", False),
    "reminder with a prompt": ([first(), attachment("task_reminder"), miss()], "unknown", "none", False),
    "change over a reminder": (
        [first(["Edit"]), attachment("task_reminder"), miss(hour=True)],
        *("lifetime", "recorded change", False),
    ),
    "many calls": ([first(["Grep"] * 15), miss()], "lookback", "correlation", False),
    "few calls": ([first(["Grep"] * 4), miss()], "unknown", "none", False),
}


@pytest.mark.parametrize("name", CASES)
def test_the_strongest_evidence_names_the_cause(home, name):
    rows, *expected = CASES[name]
    (rebuild,) = losses(home, *rows)
    assert [rebuild.cause, rebuild.as_json()["evidence"], rebuild.certain] == expected
    assert rebuild.lost_tokens == 51_000


def test_what_leaves_the_cache_whole_is_no_rebuild(home):
    rows = [first(["Edit"] * 15, effort="low"), attachment("task_reminder"), reply(30, 60_000, 500, effort="max")]
    assert losses(home, *rows) == []


@pytest.mark.parametrize(
    ("tools", "sentence", "advice"),
    [
        ([], "Idle 11 minutes", "long break"),
        (["Bash"], "Waited 11 minutes on Bash,", "was working"),
        (["Agent"], "Waited 11 minutes on a subagent", "was working"),
        (["AskUserQuestion"], "Waited 11 minutes on AskUserQuestion, which needed your answer", "keep-warm"),
    ],
)
def test_an_expiry_says_what_was_awaited(home, tools, sentence, advice):
    (rebuild,) = losses(home, first(tools), miss(660))
    assert rebuild.sentence.startswith(sentence) and advice in rebuild.advice


def test_a_subagent_whose_replies_outlast_the_cache_is_told_to_lengthen_it(home):
    rows = []
    fields = {"agentId": "a1", "start": time.time() - 86400, "model": "claude-opus-4-7"}
    for turn in range(10):
        rows.append(prompt([result("ok")], turn * 420, agentId="a1", start=fields["start"]))
        rows.append(reply(turn * 420 + 415, 20_000, 150_000 + turn * 1000, content=[call("Bash")], **fields))
    found = losses(home, *rows)
    assert len(found) == 9 and all(one.sentence.startswith("Working for 7 minutes") for one in found)
    replay = json.loads(cachepin("advise", "--json").stdout)["subagents"]
    assert replay["advice"] == "1h"
    assert replay["outcomes"]["1h"]["input_cost_usd"] == pytest.approx((159_000 * 10 + 1_586_000 * 0.5) / 1e6, rel=0.01)
    said = cachepin("misses").stdout
    assert "subagentPromptCacheTtl" in said and "subagents last an hour: $7." in said


def test_hits_that_something_unseen_kept_alive_stay_hits_in_the_replay(home):
    transcripts.write(*(reply(turn * 400, 50_000 * bool(turn), 50_000 if turn == 0 else 10) for turn in range(250)))
    replay = json.loads(cachepin("advise", "--json", "--since", "2020-01-01").stdout)["main"]
    assert replay["advice"] is None and replay["best"] == "5m"


def test_each_of_several_misses_loses_the_whole_prefix(home):
    found = losses(home, *(reply(turn * 20, 0, 30_000 + turn * 1000, version="2.1.210") for turn in range(4)))
    assert [one.lost_tokens for one in found] == [30_000, 31_000, 32_000]


@pytest.mark.parametrize(("version", "mentioned"), [("2.1.150", True), ("2.1.210", False)])
def test_an_upgrade_is_advised_only_where_it_is_known_to_help(home, version, mentioned):
    (rebuild,) = losses(home, first(version=version), miss(version=version, verdict="system_changed"))
    assert ("Upgrade" in rebuild.advice) == mentioned


def uncached(size, at, read=0, **fields):
    return reply(at, read, 0, usage={"input_tokens": size}, **fields)


@pytest.mark.parametrize(("read", "words"), [(0, "Nothing is being cached"), (8000, "messages are not being cached")])
def test_claude_behind_a_gateway_that_drops_markers_is_noticed_priced_and_hedged(home, read, words):
    found = losses(home, *(uncached(50_000 + turn * 1000, turn * 20, read) for turn in range(3)))
    assert [(one.lost_tokens, one.certain, words in one.sentence) for one in found] == [
        (50_000, False, True),
        (51_000, False, True),
    ]
    assert found[0].lost_usd == pytest.approx(50_000 * (3 - 0.3) / 1e6)


def test_uncached_calls_far_apart_lose_nothing(home):
    assert losses(home, uncached(50_000, 0), uncached(51_000, 900)) == []


@pytest.mark.parametrize(("version", "expected"), [("2.1.170", [20_000, 21_000]), ("2.1.210", [])])
def test_zeros_from_another_server_are_put_on_the_stamp_only_where_it_varies(home, version, expected):
    rows = [uncached(20_000 + turn * 1000, turn * 20, model="kimi-k3", version=version) for turn in range(3)]
    found = losses(home, *rows)
    assert [(one.cause, one.certain, one.lost_tokens) for one in found] == [("stamp", False, n) for n in expected]
    assert transcripts.report(home).totals.hit_ratio is None


def test_a_gateway_that_only_says_zero_gets_one_note_and_no_loss(wire):
    wire.kind = "compatible"
    for turn in range(4):
        wire.send(request(turn, model="gpt-6"), usage=counts(uncached=20_000 + turn * 1500))
    (note,) = wire.rebuilds()
    assert not note.certain and not note.lost_tokens and "does not say" in note.sentence


def test_a_constant_read_is_put_on_the_gateway(wire):
    for turn in range(3):
        wire.send(request(turn), usage=counts(7000, 30_000 + turn * 1500))
    found = wire.rebuilds()[1:]
    assert [(one.cause, one.certain) for one in found] == [("upstream", False)] * 2
    assert "markers of messages" in found[0].advice


def test_on_the_wire_a_verdict_beats_an_intact_prefix(wire):
    wire.send(request(0), usage=counts(0, 30_000))
    verdict = {"diagnostics": {"cache_miss_reason": {"type": "messages_changed"}}}
    wire.send(request(1), usage=counts(7000, 24_500), message=verdict)
    assert wire.losses() == [("history", "messages")] and wire.rebuilds()[-1].certain


def test_on_the_wire_a_new_lifetime_is_named_before_the_tool_that_it_rewords(wire):
    wire.send(request(0, marker=HOUR))
    wire.cache = BreakpointCache()
    wire.send(request(1, tools=[tool("Bash", 700), *request(0)["tools"][1:]]))
    assert wire.losses() == [("lifetime", "cache_control.ttl")]


def test_our_own_change_of_the_tools_is_named_as_ours(wire):
    tools = request(0)["tools"]
    wire.send(request(0, tools=[*tools, tool("ToolSearch")]))
    wire.send(request(1, tools=[*tools, tool("mcp__db__query")]))
    rebuild = wire.rebuilds()[-1]
    assert "cachepin's fix" in rebuild.sentence and "MCP" not in rebuild.sentence + rebuild.advice


def test_a_server_that_hoists_system_messages_is_not_said_to_drop_thinking_that_is_not_there(wire):
    wire.kind = "compatible"
    fields = {"model": "qwen3", "thinking": {"type": "adaptive"}}
    opening = [user("Go."), system("In /shop.")]
    wire.send(request(0, **fields, messages=opening), usage=counts(100, uncached=9000))
    wire.send(request(0, **fields, messages=[*opening, assistant("Ok."), user("On.")]), usage=counts(3000, 0, 6500))
    assert "system messages" in wire.rebuilds()[-1].sentence


def diff(tmp_path, old, new, *flags):
    for name, messages in (("a.json", old), ("b.json", new)):
        (tmp_path / name).write_text(json.dumps(body(*messages)))
    return cachepin("diff", tmp_path / "a.json", tmp_path / "b.json", *flags).stdout


@pytest.mark.parametrize("later", [[IMAGE], "fine"])
def test_diff_names_an_evicted_image_even_the_last(tmp_path, later):
    def messages(shown):
        return [user("Look."), assistant(call()), user(result(shown)), assistant(call()), user(result(later))]

    said = diff(tmp_path, messages([IMAGE]), messages("gone"))
    assert said.startswith("history at messages[2]") and "evicts" in said and "effort" not in said


@pytest.mark.parametrize(("marker", "noted"), [(MARKER, True), ({}, False)])
def test_diff_notes_a_marked_system_message_that_changes_its_form(tmp_path, marker, noted):
    old = [user("Go."), system(text("In /shop.", **marker))]
    new = [user("Go."), system("In /shop."), assistant("Ok."), user("On.")]
    assert json.loads(diff(tmp_path, old, new, "--json"))["cause"] is None
    assert ("changed its form" in diff(tmp_path, old, new)) == noted


def test_compaction_ends_the_countdown(home):
    def caches():
        transcripts.report(home)
        with read_ledger(home) as ledger:
            return live_caches(ledger)

    start = time.time() - 60
    transcripts.write(first(start=start))
    assert len(caches()) == 1
    transcripts.write(row("system", 30, start=start, subtype="compact_boundary"), mode="ab")
    assert caches() == []


def test_recent_real_history_is_counted_and_explained(home):
    transcripts.copy_real_transcripts("recent-home")
    report = transcripts.report(home)
    totals = report.totals
    assert (totals.requests, totals.input_tokens, totals.output_tokens) == (2059, 227_923, 1_511_407)
    assert (totals.cache_read_tokens, totals.cache_creation_tokens) == (326_708_672, 7_717_306)
    assert totals.cost_usd == pytest.approx(372.99, abs=0.005)
    large = [rebuild for rebuild in report.rebuilds if rebuild.lost_tokens >= 4096]
    assert Counter((rebuild.cause, rebuild.evidence) for rebuild in large) == {
        ("system", "verdict"): 9,
        ("expired", "expiry"): 10,
        ("history", "correlation"): 4,
        ("tools", "verdict"): 7,
        ("history", "verdict"): 1,
    }
    assert sum(rebuild.lost_tokens for rebuild in large) == pytest.approx(4_169_917, rel=0.001)
