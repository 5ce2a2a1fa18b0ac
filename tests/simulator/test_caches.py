import asyncio

import anthropic
import httpx
import pytest

from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.prompt import RefusalError
from cachepin.simulator.server import Simulator, say, think, use_tool
from tests.support.bodies import MARKER, PINNED, STAMP, assistant, body, call, filler, result, system, text, tool, user

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
RULES = text(filler("rules", 2000), **MARKER)
QUESTION = user(text(filler("ask", 500), **MARKER))


def read(cache, request, now=0, betas=()):
    usage, write = cache.look_up(request, list(betas), now)
    write()
    return usage["cache_read_input_tokens"]


def test_a_read_renews_the_entry_until_it_expires():
    cache = BreakpointCache()
    assert [read(cache, body(system=[RULES]), now) > 0 for now in (0, 290, 580, 881)] == [False, True, True, False]


def test_a_long_read_keeps_earlier_entries_alive():
    cache = BreakpointCache()
    for now in (0, 290):
        read(cache, body(QUESTION, system=[RULES]), now)
    assert read(cache, body(user("other"), system=[RULES]), 500) >= 2000


def test_an_entry_is_unreadable_until_the_reply_starts():
    cache = BreakpointCache()
    cache.look_up(body(system=[RULES]), [], 0)
    assert read(cache, body(system=[RULES])) == 0


@pytest.mark.parametrize("cache", [BreakpointCache, PrefixCache])
@pytest.mark.parametrize(("seconds_per_token", "readers"), [(0, 2), (1e-4, 0)])
def test_simultaneous_cold_requests_each_pay_only_where_the_server_takes_time(cache, seconds_per_token, readers):
    simulator = Simulator(cache(), seconds_per_token=seconds_per_token)

    async def send_three_in_one_turn_of_the_loop():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(simulator.app()), trust_env=False) as client:
            request = body(system=[RULES])
            await asyncio.gather(*(client.post("http://127.0.0.1/v1/messages", json=request) for _ in range(3)))

    asyncio.run(send_three_in_one_turn_of_the_loop())
    assert len(simulator.calls) == 3
    assert sum(call.usage["cache_read_input_tokens"] >= 2000 for call in simulator.calls) == readers


def test_nothing_below_the_minimum_is_cached():
    cache, request = BreakpointCache(), body(system=[RULES], model="claude-haiku-4-5")
    assert [read(cache, request), read(cache, request)] == [0, 0]


def test_markers_form_and_deferred_tools_do_not_count():
    cache = BreakpointCache()
    read(cache, body(QUESTION, system=[RULES]))
    later = body(user(filler("ask", 500)), assistant("a"), user(text("b", **MARKER)), system=RULES["text"])
    assert read(cache, later | {"tools": [tool("Late", defer_loading=True)]}) > 2500


@pytest.mark.parametrize(
    ("added", "hit"), [([text("x")] * 18, True), ([text("x")] * 19, False), ([result("x")] * 40, True)]
)
def test_lookback(added, hit):
    cache = BreakpointCache()
    read(cache, body(user(RULES)))
    assert bool(read(cache, body(user(text(RULES["text"]), *added, text("end", **MARKER))))) == hit


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"model": "claude-sonnet-4-5"}, 0),
        ({"tools": [tool("New")]}, 0),
        ({"speed": "fast"}, 0),
        ({"tool_choice": {"type": "any"}}, 2000),
        ({"thinking": {"type": "adaptive"}}, 2000),
        ({"output_config": {"effort": "low"}}, 2000),
        ({"output_config": {"effort": "high"}}, 2500),
    ],
)
def test_invalidation(change, kept):
    cache = BreakpointCache()
    read(cache, body(QUESTION, system=[RULES]))
    assert read(cache, body(QUESTION, system=[RULES]) | change) == pytest.approx(kept, abs=10)


def test_key_order_inside_a_tool_input_counts():
    cache = BreakpointCache()
    read(cache, body(assistant(call(a=1, b=2)), user(RULES)))
    assert read(cache, body(assistant(call(b=2, a=1)), user(RULES))) == 0


@pytest.mark.parametrize(("cache", "hit"), [(BreakpointCache(), True), (BreakpointCache(keyed_beta=bool), False)])
def test_which_betas_are_in_the_key(cache, hit):
    read(cache, body(system=[RULES]), betas="ab")
    assert read(cache, body(system=[RULES]), betas="ba")
    assert bool(read(cache, body(system=[RULES]), betas="abc")) == hit


@pytest.mark.parametrize(
    ("cache", "kept"),
    [
        (BreakpointCache(), 3000),
        (BreakpointCache(strip_stamp=False), 0),
        (PrefixCache(), 1000),
        (PrefixCache(False), 0),
    ],
)
def test_what_a_changed_stamp_leaves(cache, kept):
    read(cache, body(system=[text(STAMP), RULES], tools=[tool("Read", 1000)]))
    assert read(cache, body(system=[text(PINNED), RULES], tools=[tool("Read", 1000)])) == pytest.approx(kept, abs=60)


@pytest.mark.parametrize("hoist", [False, True])
def test_moving_system_messages_to_the_front(hoist):
    cache = PrefixCache(hoist_system=hoist)
    read(cache, body(QUESTION))
    assert (read(cache, body(QUESTION, assistant("a"), user("b"), system("c"))) > 500) != hoist


def test_the_split_of_lifetimes():
    usage, _ = BreakpointCache().look_up(body(QUESTION, assistant(filler("x", 100)), system=[RULES | HOUR]), [], 0)
    assert [*usage["cache_creation"].values(), usage["input_tokens"]] == pytest.approx([500, 2000, 100], abs=5)


@pytest.mark.parametrize(
    "fields", [{"system": [RULES] * 5}, {"system": [RULES] * 4, **MARKER}, {"system": [RULES, RULES | HOUR]}]
)
def test_refusals(fields):
    with pytest.raises(RefusalError):
        read(BreakpointCache(), body(**fields))


@pytest.mark.parametrize(("max_tokens", "status"), [(1, 400), (2048, 400), (2049, 200)])
def test_a_budget_for_thinking_has_to_be_below_max_tokens(host, max_tokens, status):
    request = body(max_tokens=max_tokens, thinking={"type": "enabled", "budget_tokens": 2048})
    assert httpx.post(f"{host(Simulator())}/v1/messages", json=request, trust_env=False).status_code == status


def test_the_official_sdk_reads_scripted_replies(host):
    url = host(Simulator(script=lambda body: [think("hm"), say("ok"), use_tool("Read", path="a")]))
    with anthropic.Anthropic(base_url=url, api_key="dummy").messages.stream(**body(system=[RULES])) as stream:
        reply = stream.get_final_message()
    assert (reply.content[0].thinking, reply.content[1].text, reply.content[2].input) == ("hm", "ok", {"path": "a"})
    assert reply.usage.cache_creation_input_tokens > 2000
