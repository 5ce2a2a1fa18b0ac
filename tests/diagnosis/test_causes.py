"""Each cause is provoked against the simulator, which shares no logic with the diagnosis."""

import pytest

from cachepin.ledger.read.reader import read_ledger
from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.longest_prefix import PrefixCache
from tests.support import transcripts
from tests.support.bodies import (
    MARKER,
    STAMP,
    assistant,
    body,
    call,
    filler,
    result,
    system,
    text,
    tool,
    user,
)
from tests.support.transcripts import reply, row
from tests.support.wire import request


def edited(turns, *path, to):
    changed = place = request(turns)
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = to
    return changed


def with_more(original, field, *more):
    return original | {field: [*original[field], *more]}


MANY_BLOCKS = assistant(*(block for n in range(12) for block in (text(f"step {n}"), call(id=f"x{n}"))))
BREAKS = {
    "model": (request(4, model="claude-sonnet-4-5"), "model", "model"),
    "tool added": (with_more(request(4), "tools", tool("mcp__github__a")), "tools", "tools[3]"),
    "tool edited": (edited(4, "tools", 1, "description", to="new"), "tools", "tools[1]"),
    "tool removed": (request(4, tools=request(0)["tools"][:2]), "tools", "tools[2]"),
    "system": (edited(4, "system", 2, "text", to=filler("other", 2000)), "system", "system[2]"),
    "thinking": (request(4, thinking={"type": "adaptive"}), "parameters", "thinking"),
    "effort": (request(4, output_config={"effort": "low"}), "parameters", "output_config.effort"),
    "speed": (request(4, speed="fast"), "parameters", "speed"),
    "history": (edited(4, "messages", 2, "content", to=[result("cleared", "t0")]), "history", "messages[2]"),
    "last message": (
        edited(4, "messages", 6, "content", to=[result(filler("x", 1500), "t2")]),
        "history",
        "messages[6]",
    ),
    "first message": (request(4, first="moved"), "history", "messages[0]"),
    "key order": (edited(4, "messages", 1, "content", 0, "input", to={"b": 2, "a": 1}), "history", "messages[1]"),
    "lookback": (with_more(request(3), "messages", MANY_BLOCKS, user(result("ok"))), "lookback", "messages[7]"),
}


def warm_up(wire, **fields):
    return [wire.send(request(turns, **fields)) for turns in range(4)][-1]


@pytest.mark.parametrize("case", BREAKS)
def test_a_changed_prefix_is_named_and_counted(wire, case):
    changed, *expected = BREAKS[case]
    before = warm_up(wire)
    after = wire.send(changed)
    assert wire.losses() == [tuple(expected)]
    rebuild, size = (
        wire.rebuilds()[-1],
        lambda usage: usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"],
    )
    assert rebuild.certain and rebuild.lost_tokens == min(size(before), size(after)) - after["cache_read_input_tokens"]
    assert case == "speed" or rebuild.lost_usd == pytest.approx(rebuild.lost_tokens * (3.75 - 0.3) / 1e6)


def test_the_sentence_names_the_server_and_the_turn(wire):
    warm_up(wire)
    wire.send(with_more(request(4), "tools", *(tool(f"mcp__github__t{n}") for n in range(12))))
    assert wire.rebuilds()[-1].sentence == "The MCP server github added 12 tools after turn 4."


def test_growth_deferred_tools_side_requests_and_rewinds_lose_nothing(wire):
    warm_up(wire)
    wire.send(body(user(filler("title", 1500)), system=[text(filler("name it", 300))]))
    wire.send(request(4, tools=[tool("late", defer_loading=True), *request(0)["tools"]]))
    wire.send(edited(5, "system", 0, "text", to=STAMP.replace("b145e", "00000")), betas="cache-diagnosis")
    wire.send(edited(2, "messages", 4, "content", to=filler("another way", 1500)))
    wire.send(
        request(0, first="task", tools=[tool("Grep", 3000)], system=[text(filler("explorer", 900), **MARKER)]),
        agent="a",
    )
    assert wire.losses() == [] and {rebuild.cause for rebuild in wire.rebuilds()} == {"cold"}


@pytest.mark.parametrize(
    ("ttl", "idle", "lost"), [("5m", 299, False), ("5m", 660, True), ("1h", 660, False), ("1h", 3700, True)]
)
def test_expiry_follows_the_lifetime_that_was_written(wire, ttl, idle, lost):
    marker = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
    warm_up(wire, marker=marker)
    wire.send(request(4, marker=marker), after=idle)
    assert wire.losses() == [("expired", None)] * lost
    if (ttl, idle) == ("5m", 660):
        assert wire.rebuilds()[-1].sentence == "Idle 11 minutes, and the cache lasts 5 minutes."


def test_compaction_is_listed_and_loses_nothing(wire):
    warm_up(wire)
    wire.send(request(0, first="summary"))
    assert [(rebuild.cause, rebuild.lost_tokens) for rebuild in wire.rebuilds()] == [("cold", 0), ("compaction", 0)]


def test_betas_count_where_the_server_keys_on_them(wire):
    wire.cache = BreakpointCache(keyed_beta=bool)
    warm_up(wire)
    wire.send(request(4), betas="afk-mode")
    assert wire.losses() == [("betas", "anthropic-beta")]


def test_an_intact_prefix_puts_it_on_the_server_even_though_the_stamp_varies(wire):
    for turn in range(5):
        wire.cache = BreakpointCache() if turn == 4 else wire.cache
        wire.send(edited(turn, "system", 0, "text", to=STAMP.replace("b145e", f"{turn:05}")))
    assert wire.losses() == [("upstream", None)]


@pytest.mark.parametrize("pinned", [False, True])
def test_the_stamp_costs_seconds_on_a_local_server_within_and_across_sessions(wire, pinned):
    wire.cache, wire.kind, wire.fixes = PrefixCache(), "compatible", ["pin_stamp"] * pinned
    for turn in range(2):
        wire.send(edited(turn, "system", 0, "text", to=STAMP.replace("b145e", f"{turn:05}")), after=9000)
    wire.send(request(0, first="next task"), id="s2")
    assert wire.losses() == ([] if pinned else [("stamp", "system[0]")] * 2)
    assert all(
        rebuild.lost_usd is None and 0 < rebuild.lost_seconds <= 2 for rebuild in wire.rebuilds() if rebuild.lost_tokens
    )


@pytest.mark.parametrize("fixed", [False, True])
def test_a_server_that_moves_system_messages_is_found_out(wire, fixed):
    wire.cache, wire.kind, wire.fixes = PrefixCache(hoist_system=True), "compatible", ["system_in_place"] * fixed
    warm_up(wire)
    wire.send(with_more(request(4), "messages", system("Remember the list.")))
    assert wire.losses() == ([] if fixed else [("upstream", "messages[7]")])


def test_another_session_is_compared_only_while_its_cache_lives(wire):
    warm_up(wire)
    for name, idle in (("s2", 10), ("s3", 400)):
        elsewhere = edited(0, "system", 2, "text", to=filler(name, 2000)) | {"messages": [user(filler(name, 1500))]}
        wire.send(elsewhere, id=name, after=idle)
    found = wire.rebuilds()[1:]
    assert [(rebuild.cause, rebuild.location, rebuild.estimated) for rebuild in found] == [
        ("system", "system[2]", True),
        ("cold", None, False),
    ]
    assert found[0].lost_tokens == pytest.approx(2000, rel=0.1)


def test_unreported_cache_use_is_no_miss_and_gets_an_estimate(wire, home):
    wire.cache, wire.kind = PrefixCache(), "compatible"
    wire.unreported = ("cache_read_input_tokens", "cache_creation_input_tokens", "input_tokens")
    truth = warm_up(wire)["cache_read_input_tokens"]
    with read_ledger(home) as ledger:
        assert ledger.rebuilds() == [] and ledger.report().totals.hit_ratio is None
        assert ledger.calls("s1")[-1].reusable == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(
    ("rows", "cause", "certain", "lost"),
    [
        ([reply(30, 20_000, 900)], None, None, 0),
        ([reply(30, 19_500, 1400)], None, None, 0),
        ([reply(900, 0, 21_000)], "expired", False, 20_000),
        ([reply(30, 0, 21_000, model="claude-opus-4-7")], "model", False, 20_000),
        ([reply(30, 8000, 13_000)], "unknown", False, 12_000),
        ([row("system", 20, subtype="compact_boundary"), reply(30, 8000, 9000)], "compaction", True, 0),
    ],
)
def test_from_usage_and_timing_alone(home, rows, cause, certain, lost):
    transcripts.write(reply(0, 0, 20_000), *rows)
    found = [(rebuild.cause, rebuild.certain, rebuild.lost_tokens) for rebuild in transcripts.rebuilds(home)]
    assert found == [("cold", False, 0), *[(cause, certain, lost)] * bool(cause)]


@pytest.mark.parametrize(("version", "cause"), [("2.1.170", "stamp"), ("2.1.200", "unknown")])
def test_on_another_server_an_old_clients_stamp_is_suspected_and_never_expiry(home, version, cause):
    transcripts.write(*(reply(at, 0, 20_000, model="qwen3", version=version) for at in (0, 9000)))
    assert [(rebuild.cause, rebuild.certain) for rebuild in transcripts.rebuilds(home)[1:]] == [(cause, False)]


def recorded(number, at, read, **fields):
    """A request as newer clients record it, and its reply."""
    tail = [f"{number}{part}" * 32 for part in "ab"]
    asked = row("api-request", at, id=f"r{number}", base=f"r{number - 1}", keep=number * 2, tail=tail, shapeHash="h")
    return asked | {"params": {"model": "claude-sonnet-4-6"}}, reply(
        at + 1, read, 20_000, requestRef=f"r{number}", **fields
    )


@pytest.mark.parametrize(("blocks", "first", "expected"), [(1, 0, "upstream"), (25, 0, "lookback"), (1, 1, "unknown")])
def test_recorded_requests_give_exact_causes_unless_a_row_is_missing(home, blocks, first, expected):
    shape = row("api-request-shape", shapeHash="h", shape={"system": [text("rules")], "tools": []})
    transcripts.write(shape, *recorded(0, 0, 0, content=[text("x")] * blocks)[first:], *recorded(1, 30, 0))
    rebuild = transcripts.rebuilds(home)[-1]
    assert rebuild.cause == expected and rebuild.certain == (expected != "unknown")


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-sonnet-4-6"])
def test_an_older_model_that_drops_its_thinking_is_suspected_of_it(wire, model):
    fields, thought = (
        {"model": model, "thinking": {"type": "adaptive"}},
        {"type": "thinking", "thinking": filler("hm", 2000)},
    )
    second = with_more(request(0, **fields), "messages", assistant(thought, call()), user(result(filler("r", 2000))))
    for asked in (request(0, **fields), second, with_more(second, "messages", assistant("Done."), user("Next."))):
        wire.send(asked)
    assert ["earlier thinking" in rebuild.what for rebuild in wire.rebuilds()[1:]] == [True] * (
        model == "claude-sonnet-4-5"
    )
