"""When the service offers or orders a compaction, and when it stops."""

import json

import pytest

from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.own_compaction import what_switches_compaction_off
from cachepin.config.paths import claude_folder
from cachepin.config.stores.pauses import load_pauses
from cachepin.config.stores.spending import load_spending
from cachepin.service.companion import brake
from tests.support.client import write_settings
from tests.support.companion import ANNOUNCED, Service
from tests.support.reports import usage

ACCEPTED = {"wasAccepted": True}


def test_an_automatic_one_is_announced_first(home):
    service = Service(home)
    early = service.after_a_turn({"noticeShownMs": 4000})
    assert early.proposal.is_automatic and early.wake_in_ms == 6000 and early.order_id is None
    assert service.after_a_turn().compact == "main"


def test_by_default_it_is_only_offered_with_its_prices(home):
    service = Service(home, "ask")
    offer = service.after_a_turn()
    assert offer.order_id is None and not offer.proposal.is_automatic and offer.proposal.text.count("$") == 3
    to_a_subscriber = service.after_a_turn(rateLimits=[{"kind": "five_hour", "percentUsed": 10}]).proposal.text
    assert "251K" in to_a_subscriber.upper() and "$" not in to_a_subscriber
    assert service.after_a_turn(ACCEPTED).compact == "main"


def test_one_who_switched_the_clients_own_off_has_to_accept(home):
    service = Service(home)
    switch = {"switchedOffBy": "idleCompaction is false"}
    reply = service.after_a_turn(ANNOUNCED | switch)
    assert reply.order_id is None and not reply.proposal.is_automatic and "idleCompaction" in reply.say[0]
    assert service.after_a_turn(ACCEPTED | switch).compact == "main"


@pytest.mark.parametrize(
    "case",
    [
        {"idle": False},
        {"interactive": False},
        {"client": "2.1.349"},
        {"readiness": None},
        {"readiness": ANNOUNCED | {"isTyping": True}},
        {"readiness": ANNOUNCED | {"backgroundTasks": 1}},
        {"readiness": ANNOUNCED | {"clientIsSummarizing": True}},
        {"subagents": [{"id": "a", "type": "Explore", "status": "running"}]},
        {"step": {"tools": ["Bash"], "stopReason": "tool_use"}},
        {"step": {"send": None}},
        {"step": {"ago": 3}},
        {"step": {"ago": 301}},
        {"step": {"ago": 54 * 60}, "promptCache": {"ttl": "1h"}},
        {"step": {"usage": usage(190_000)}},
        {"settled": 220_000},
    ],
    ids=json.dumps,
)
def test_none_is_proposed_or_ordered(home, case):
    service = Service(home)
    reply = service.after_a_turn(**case)
    assert reply.proposal is None and reply.order_id is None
    assert service.after_a_turn().compact == "main"


@pytest.mark.parametrize("options", [{"compact": "off"}, {"compact_daily_usd": 1}, {"compact_above": 300_000}])
def test_the_options_hold_against_a_key(home, options):
    reply = Service(home, **options).after_a_turn(ACCEPTED)
    assert reply.proposal is None and reply.order_id is None


@pytest.mark.parametrize("read", [0, 250_000])
def test_a_miss_pauses_it(home, read):
    service = Service(home)
    service.compact(usage=usage(read, 251_000 - read))
    (exchange,) = service.recorded[-1].companion_calls
    assert exchange.expected_gain_usd is not None and not load_spending(home).reservations
    reply = service.after_a_turn()
    assert (reply.compact is None) == (read == 0) == ("a compaction read 0 tokens" in "".join(reply.say))


def test_esc_does_not_pause_it(home):
    Service(home).compact(usage=None, status=0)
    assert not load_pauses(home) and not load_spending(home).reservations


def test_negative_receipts_pause_it_until_the_user_says_so(home, monkeypatch):
    monkeypatch.setattr(brake, "why_compaction_should_pause", lambda _, since: "they lose" if since < 1000 else None)
    service = Service(home)
    for reply in (service.after_a_turn(), service.after_a_turn()):
        assert reply.order_id is None and reply.proposal is None and "since they lose" in reply.say[0]
    assert Service(home).after_a_turn().compact == "main"


def hook(matcher, **fields):
    return {"hooks": {"PreCompact": [{"matcher": matcher, "hooks": [{"type": "command", **fields}]}]}}


@pytest.mark.parametrize(
    ("file", "values", "is_off"),
    [
        (".claude.json", {"autoCompactEnabled": False}, True),
        (".claude.json", {"autoCompactEnabled": True}, False),
        ("settings.json", {"idleCompaction": False}, True),
        ("settings.json", {"env": {"DISABLE_AUTO_COMPACT": "1"}}, True),
        ("settings.json", hook("auto"), True),
        ("settings.json", hook(""), True),
        ("settings.json", hook("manual"), False),
        ("settings.json", hook("auto", **{"async": True}), False),
        ("settings.json", {"hooks": []}, False),
    ],
)
def test_the_plan_sees_the_clients_own_switched_off(file, values, is_off):
    write_settings(values, claude_folder() / file)
    assert (what_switches_compaction_off(Settings.read(None)) is not None) == is_off
