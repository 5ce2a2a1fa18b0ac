"""What a session shows, what `/cachepin` does, and what a click on Compact does."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from cachepin.config.stores.spending import load_spending
from cachepin.errors import CachepinError
from cachepin.service.companion.away import seconds_in
from tests.support.companion import Service
from tests.support.reports import MODEL, call, report, usage

HOUR = {"promptCache": {"ttl": "1h"}}


def limit(percent):
    resets = datetime.now(UTC) + timedelta(hours=1)
    return {"rateLimits": [{"kind": "five_hour", "percentUsed": percent, "resetsAt": resets}]}


def quiet(home, compact="ask", **options):
    return Service(home, compact, compact_above=900_000, **options)


def typed(service, arguments, **fields):
    reply = service.after_a_turn(command={"arguments": arguments, "costUsd": 3.5}, **fields)
    assert reply.order_id is None
    return reply.answer


def resume(service, ago=7200, tokens=284_000, model=MODEL, was_answered=False, **fields):
    resumed = {"tokens": tokens, "answeredAt": (time.time() - ago) * 1000, "hasExpired": ago > 3600}
    resumed |= {"estimatedUsd": tokens * 8e-6, "wasAnswered": was_answered}
    return service.hear(
        report(interactive=True, idle=True, readiness={}, resumed=resumed, choices={"model": model}, **fields)
    )


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [({}, False), ({"session_line_above": 0}, True), ({"session_line_above": 0, "session_line": False}, False)],
)
def test_a_small_session_shows_a_line_only_if_asked_to(home, options, is_shown):
    service = quiet(home, **options)
    for ago in (30, 280, 400):
        reply = service.after_a_turn(step={"usage": usage(20_000), "ago": ago})
        assert (reply.line is not None, reply.warning, reply.menu) == (is_shown, None, None)


def test_a_large_one_is_plain_until_money_is_about_to_be_lost(home):
    service = quiet(home)
    warm = service.after_a_turn()
    assert warm.warning is None and "251K tokens of context · $0.05 a request" in warm.line and "4 min" in warm.line
    assert "min" not in service.after_a_turn(hasOurStatusLine=True).line
    assert "expires soon" in service.after_a_turn(step={"ago": 250}).warning
    assert "rebuilds 251K tokens (about $1.2" in service.after_a_turn(step={"ago": 400}).warning
    switched = service.after_a_turn(choices={"model": "claude-sonnet-5-6"}, choicesAtLastStep={"model": MODEL})
    assert "rebuilds 251K tokens (about $0.63)" in switched.warning
    service.handler.guard.consent_for("s1")
    assert service.after_a_turn(step={"ago": 250}).warning is None


def test_a_near_limit_is_shown_in_any_session_and_warns_only_of_a_large_cache(home):
    service = quiet(home)
    small = {"usage": usage(20_000)}
    assert service.after_a_turn(step=small, **limit(20)).line is None
    near = service.after_a_turn(step=small, **limit(97))
    assert near.line.startswith("5-hour limit: 97% used") and near.warning is None and "$" not in near.line
    large = service.after_a_turn(**limit(97))
    assert "before your limit resets" in large.warning and "/cachepin compact" in large.line


def test_a_resume_is_priced_once_its_cache_has_expired(home):
    service = quiet(home)
    go_on, compact, clear = resume(service).menu.ways
    assert "rebuilds 284K tokens (about $2.27)" in go_on.label and "$" in compact.label and "$" in clear.label
    assert not any("$" in way.label for way in resume(service, **limit(5)).menu.ways)
    warm = resume(service, ago=3570)
    assert warm.menu is None and warm.wake_in_ms == pytest.approx(30_000, abs=10_000) and warm.order_id is None
    for case in ({"tokens": 20_000}, {"model": "qwen3"}, {"was_answered": True}):
        assert resume(service, **case).menu is None
    assert resume(quiet(home, warn_before_rebuild=False)).menu is None


@pytest.mark.parametrize("may_hold", [False, True])
def test_a_prompt_is_held_once_and_only_with_the_option(home, may_hold):
    service = quiet(home, hold_lapsed_prompt=may_hold)
    reply = resume(service, hold={})
    assert (reply.hold is not None) == (reply.question is not None) == (not reply.say) == may_hold
    assert resume(service, hold={"heldAt": time.time() * 1000}).hold is None
    assert service.after_a_turn(hold={}).hold is None


def test_a_switch_is_priced_at_the_new_rates(home):
    service = quiet(home)
    switch, stay = service.after_a_turn(switch={"model": "claude-sonnet-5-6"}).question.ways
    assert "251K tokens (about $0.63)" in switch.label and "$0.05" in stay.label
    assert "$" not in str(service.after_a_turn(switch={"model": "claude-sonnet-5-6"}, **limit(5)).question)
    opus = {"step": {"model": "claude-opus-5-5"}, "choices": {"model": "claude-opus-5-5"}}
    assert "(about $2.51)" in service.after_a_turn(switch={"fast": True}, **opus).question.ways[0].label
    assert service.after_a_turn(switch={"model": f"{MODEL}[1m]"}).question is None
    for step in ({"usage": usage(20_000)}, {"ago": 400}):
        assert service.after_a_turn(switch={"model": "claude-sonnet-5-6"}, step=step).question is None


def test_the_command_shows_cost_context_cache_and_choices(home):
    service = quiet(home)
    answer = typed(service, "")
    for part in ("$3.50 so far", "Context: 251K", "warm for 4 min", "/cachepin compact", "/cachepin away", "/clear"):
        assert part in answer
    to_a_subscriber = typed(service, "", **limit(40))
    assert "40% used" in to_a_subscriber and to_a_subscriber.count("$") == 1 and "At list prices" in to_a_subscriber
    assert "such as 45m" in typed(service, "away soon")
    assert service.after_a_turn(step={"ago": 275}).order_id is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1h", 3600), ("1.5 hours", 5400), ("1h 30m", 5400), ("45min", 2700), ("25h", None), ("0m", None), ("5", None)],
)
def test_lengths_of_a_break(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize(
    ("length", "options", "says", "orders"),
    [
        ("2m", {}, "lasts that long", (None, None)),
        ("30m", {}, "with 6 small requests", ("main", None)),
        ("3h", {}, "compacts now", (None, "main")),
        ("3h", {"compact": "off"}, "the cheapest way is an expiry", (None, None)),
        ("30m", {"keep_warm_daily_usd": 1.4}, "compacts now", (None, "main")),
        ("30m", {"keep_warm_daily_usd": 1.4, "compact_daily_usd": 1}, "daily cap of $1.40", (None, None)),
    ],
)
def test_a_break_takes_the_cheapest_way_within_the_caps(home, length, options, says, orders):
    service = quiet(home, **options)
    assert says in typed(service, f"away {length}", step={"id": "step"})
    reply = service.after_a_turn(step={"id": "step", "ago": 275})
    assert (reply.refresh, reply.compact) == orders


def test_a_break_can_be_ended(home):
    service = quiet(home)
    assert "with 1 small request " in typed(service, "away 1h", **HOUR)
    typed(service, "away off")
    assert service.after_a_turn(step={"ago": 3500}, **HOUR).order_id is None


def test_a_click_is_consent_to_one_compaction_of_that_context(home):
    service = quiet(home)
    step = {"id": "step"}
    assert service.after_a_turn(step=step).listens
    service.handler.compact("s1")
    assert service.after_a_turn(step={"id": "a later one"}).order_id is None
    service.after_a_turn(step=step, **limit(95))
    service.handler.compact("s1")
    reply = service.after_a_turn(step=step, **limit(95))
    assert reply.compact == "main" and reply.was_asked_for and reply.order_id in load_spending(home).reservations
    assert service.after_a_turn(step=step).order_id is None


@pytest.mark.parametrize(
    ("options", "fields", "reason"),
    [
        ({}, {"session": "another"}, "No open session"),
        ({}, {"ended": True}, "No open session"),
        ({}, {"idle": False}, "wait until a turn has ended"),
        ({}, {"step": {"ago": 400}}, "no longer warm"),
        ({}, {"step": {"usage": usage(40_000)}}, "too small"),
        ({}, {"client": "2.1.349"}, "takes Claude Code 2.1.350"),
        ({}, limit(100), "100% used"),
        ({"compact_daily_usd": 1}, {}, "daily cap"),
    ],
)
def test_a_click_that_cannot_work_gets_the_reason(home, options, fields, reason):
    service = quiet(home, **options)
    service.after_a_turn(**fields)
    with pytest.raises(CachepinError, match=reason):
        service.handler.compact("s1")


@pytest.mark.parametrize("stop_reason", [None, "end_turn"])
def test_a_step_whose_stream_broke_off_is_stored_as_unfinished(home, stop_reason):
    service = quiet(home)
    service.hear(report(calls=[call(stopReason=stop_reason)]))
    assert service.recorded[-1].companion_calls[0].unfinished == (stop_reason is None)
