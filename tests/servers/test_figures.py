"""What each server's usage figures mean, and all that is billed."""

import json
from datetime import UTC, datetime

import pytest

from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.reply import read_reply
from tests.support import transcripts
from tests.support.bodies import encode
from tests.support.processes import cachepin
from tests.support.transcripts import chained, prompt, reply, row
from tests.support.wire import counts, request


def totals_of(wire, *usages, model="glm-5"):
    wire.kind = "compatible"
    for turn, usage in enumerate(usages):
        wire.send(request(turn, model=model), usage=usage)
    with read_ledger(wire.home) as ledger:
        return ledger.report().totals


def test_a_new_server_leaves_history_alone_that_it_does_not_change(wire):
    transcripts.write(reply(read=9000, model="glm-5"))
    transcripts.report(wire.home)
    with wire.writer.transaction() as db:
        db.execute("CREATE TEMP TABLE marked (session)")
        db.execute("CREATE TEMP TRIGGER note AFTER INSERT ON stale BEGIN INSERT INTO marked VALUES (new.session); END")
    wire.kind = "compatible"
    wire.send(request(0, model="glm-5"), usage=counts(9000), id="new")
    with wire.writer.transaction() as db:
        assert set(db.execute("SELECT session FROM marked")) == {("new",)}


def test_once_a_server_has_reported_a_read_an_absent_one_is_zero(wire):
    usages = [
        {"input_tokens": 10_000},
        {"input_tokens": 11_000},
        {"input_tokens": 1000, "cache_read_input_tokens": 11_000},
    ]
    totals = totals_of(wire, *usages)
    assert totals.hit_ratio == pytest.approx(11 / 33) and totals.lost_tokens == 10_000


@pytest.mark.parametrize("usage", [{"input_tokens": 9000}, counts(uncached=9000), counts(uncached=0)])
def test_until_then_cache_use_is_not_reported(wire, usage):
    totals = totals_of(wire, usage, usage, usage)
    assert (totals.hit_ratio, totals.unreported_requests, totals.rebuilds) == (None, 3, 0)


@pytest.mark.parametrize("inside", [False, True])
def test_cached_tokens_inside_the_input_are_counted_once(wire, inside):
    sizes = [10_000, 11_000, 12_000, 13_000]
    reads = [0, *sizes[:-1]]
    totals = totals_of(
        wire, *(counts(read, 0, size - read * (not inside)) for size, read in zip(sizes, reads, strict=True))
    )
    assert (totals.input_tokens, totals.cache_read_tokens, totals.rebuilds) == (13_000, 33_000, 0)


def test_so_are_they_where_the_input_is_an_estimate_a_little_below_them(home):
    sizes = [10_000, 10_000, 12_000, 13_000, 14_000]
    rows = [
        reply(turn * 10, read, size - read, model="glm-5", usage={"input_tokens": size - 2})
        for turn, (size, read) in enumerate(zip(sizes, [0, *sizes[:-1]], strict=True))
    ]
    transcripts.write(*chained(*rows))
    totals = transcripts.report(home).totals
    assert (totals.measured_prompt_tokens, totals.rebuilds) == (sum(sizes), 0)


def stream(*events):
    return b"".join(b"data: %s\n\n" % encode(event) for event in events)


def test_zeros_at_a_streams_end_do_not_replace_its_counts():
    start = {"type": "message_start", "message": {"usage": counts(500, 70, 9)}}
    usage = read_reply(stream(start, {"type": "message_delta", "usage": counts(0, 0, 0)})).usage
    assert (usage.read, usage.creation, usage.input) == (500, 70, 9)


@pytest.mark.parametrize("id", ["same", "msg_same"])
def test_a_gateway_that_repeats_its_id_has_every_call_counted(home, id):
    for number, name in enumerate(("s1", "s2")):
        rows = []
        for turn in range(4):
            at = number * 1000 + turn * 30
            rows += [
                prompt(at=at, session=name),
                reply(at + 4, turn * 9000 + number, 0, id=id, model="glm-5", session=name),
            ]
        transcripts.write(*chained(*rows), name=f"{name}.jsonl")
    assert [session.totals.requests for session in transcripts.report(home).sessions] == [4, 4]


def test_an_advisor_is_billed_at_its_own_rates_and_is_no_request(home):
    own = {"type": "message", "input_tokens": 3, "cache_read_input_tokens": 0, "output_tokens": 5}
    advisor = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 100_000, "output_tokens": 2000}
    transcripts.write(reply(0, 0, 0, usage={"iterations": [own, advisor, own]}))
    totals = transcripts.report(home).totals
    assert (totals.requests, totals.input_tokens, totals.output_tokens) == (1, 100_003, 2010)
    assert totals.cost_usd == pytest.approx((3 * 3 + 10 * 15 + 100_000 * 5 + 2000 * 25) / 1e6)


@pytest.mark.parametrize(
    ("fields", "factor", "fee"),
    [
        ({}, 1, 0),
        ({"usage": {"server_tool_use": {"web_search_requests": 3}}}, 1, 0.03),
        ({"requestedModel": "eu.anthropic.claude-sonnet-4-6"}, 1.1, 0),
        ({"model": "us.anthropic.claude-sonnet-4-6"}, 1.1, 0),
        ({"requestedModel": "global.anthropic.claude-sonnet-4-6"}, 1, 0),
    ],
)
def test_searches_and_regions_are_billed(home, fields, factor, fee):
    transcripts.write(reply(0, 0, 10_000, **fields))
    assert transcripts.report(home).totals.cost_usd == pytest.approx((9 + 37_500 + 150) / 1e6 * factor + fee)


def test_rates_follow_the_time_of_day(wire):
    from genai_prices import Usage, calc_price

    wire.url, wire.kind = "https://api.deepseek.com/anthropic", "compatible"
    costs = []
    for hour in range(0, 24, 2):
        moment = datetime(2026, 12, 1, hour, 45, tzinfo=UTC)
        wire.now = moment.timestamp()
        wire.send(request(0, model="deepseek-v4-pro"), usage={"input_tokens": 50_000}, id=f"s{hour}")
        price = calc_price(
            Usage(input_tokens=50_000), "deepseek-v4-pro", provider_id="deepseek", genai_request_timestamp=moment
        )
        costs.append(float(price.total_price))
    with read_ledger(wire.home) as ledger:
        assert [one.totals.cost_usd for one in reversed(ledger.report().sessions)] == pytest.approx(costs)
    assert len(set(costs)) > 1


@pytest.mark.parametrize(("credential", "subscriber"), [("login", True), ("key", False)])
def test_a_subscription_is_recognised_from_transcripts(credential, subscriber):
    transcripts.write(row("api-request-route", provider="firstParty", credential=credential), reply())
    assert json.loads(cachepin("report", "--json").stdout)["subscription"] == subscriber
    assert ("Spent" in cachepin("report").stdout) != subscriber
