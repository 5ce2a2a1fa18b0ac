"""Prices follow the call's day, region, speed and server."""

import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cachepin.config.paths import claude_folder
from cachepin.config.stores.price_list import PriceList
from cachepin.errors import CachepinError
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.pricing.rates import Tariff
from cachepin.servers.server import LOCAL_MODEL, Billing
from tests.support.transcripts import reply, report, write
from tests.support.wire import Wire, counts, request

ONLY_READS = {"read": 100_000, "creation": 0, "usage": {"input_tokens": 0, "output_tokens": 0}}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "europe-west4"}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-north-1"}
SONNET = "claude-sonnet-4-6"


def settle(env, path=None, **settings):
    path = path or claude_folder() / "settings.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"env": env, **settings}))


def per_million(home):
    cost = report(home).totals.cost_usd
    return cost and pytest.approx(cost * 10)


@pytest.mark.parametrize(
    ("model", "day", "rate"),
    [
        ("claude-sonnet-5-5", "2026-10-05", 0.2),
        ("anthropic/claude-sonnet-5.5", "2026-10-05", 0.2),
        ("claude-sonnet-5-5", "2026-10-08", 0.1),
        ("claude-mythos-5-1[1m]", "2026-10-08", 0.25),
        ("claude-mythos-5", "2026-10-08", 1),
        ("anthropic/claude-opus-5.5-fast", "2026-12-01", 0.4),
        ("anthropic/claude-opus-4.8:fast", "2026-12-01", 1),
        ("claude-haiku-4-5-fast", "2026-12-01", None),
    ],
)
def test_the_day_and_the_name(home, model, day, rate):
    write(reply(model=model, start=datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp(), **ONLY_READS))
    assert per_million(home) == rate


def test_a_price_for_a_fast_name_is_taken_as_it_is(home):
    write(reply(model="claude-opus-5-fast", **ONLY_READS))
    home.create()
    home.prices.write_text('{"models": {"claude-opus-5-fast": {"input": 70, "output": 1}}}')
    assert per_million(home) == 7


def test_a_wrong_top_key_is_named(home):
    home.create()
    home.prices.write_text('{"version": 1, "modles": {"mine": {"input": 1, "output": 1}}}')
    with pytest.raises(CachepinError, match=r"prices\.json.*modles"):
        PriceList(home)


@pytest.mark.parametrize(
    ("env", "model", "id", "rate"),
    [
        (VERTEX, SONNET, "msg_vrtx_1", 0.33),
        (VERTEX, SONNET, "msg_01", 0.3),
        (VERTEX, "claude-sonnet-4-20250514", "msg_vrtx_1", 0.3),
        (VERTEX | {"CLOUD_ML_REGION": "global"}, SONNET, "msg_vrtx_1", 0.3),
        (VERTEX | {"VERTEX_REGION_CLAUDE_4_6_SONNET": "global"}, SONNET, "msg_vrtx_1", 0.3),
        (VERTEX | {"VERTEX_REGION_CLAUDE_HAIKU_4_5": "global"}, SONNET, "msg_vrtx_1", 0.33),
        ({}, SONNET, "msg_vrtx_1", 0.3),
        (BEDROCK, SONNET, "msg_bdrk_1", 0.33),
        (BEDROCK, f"eu.anthropic.{SONNET}", "msg_bdrk_1", 0.33),
        (BEDROCK | {"ANTHROPIC_MODEL": f"global.anthropic.{SONNET}"}, SONNET, "msg_bdrk_1", 0.3),
        ({"ANTHROPIC_DEFAULT_SONNET_MODEL": f"us.anthropic.{SONNET}[1m]"}, SONNET, "msg_bdrk_1", 0.33),
        ({"ANTHROPIC_BASE_URL": "https://api.z.ai/api/anthropic"}, "glm-5.2", "1", 0.26),
        ({"ANTHROPIC_BASE_URL": "https://api.z.ai/api/anthropic"}, SONNET, "1", 0.3),
        ({"ANTHROPIC_BASE_URL": "https://gateway.example.com"}, "glm-5.2", "1", None),
        ({"ANTHROPIC_BASE_URL": "http://[broken"}, "glm-5.2", "1", None),
        ({}, "glm-5.2", "1", None),
    ],
)
def test_the_server_that_the_settings_name(home, env, model, id, rate):
    settle(env)
    write(reply(model=model, id=id, **ONLY_READS))
    assert per_million(home) == rate


def test_a_projects_settings_come_first(home):
    project = Path("shop").absolute()
    settle({"CLOUD_ML_REGION": "global"})
    settle(VERTEX, project / ".claude" / "settings.local.json")
    write(reply(id="msg_vrtx_1", cwd=str(project), **ONLY_READS))
    assert per_million(home) == 0.33


@pytest.mark.parametrize(("first", "later"), [(VERTEX, {}), ({}, VERTEX)])
def test_later_settings_do_not_reprice_the_past(home, first, later):
    rows = [reply(at, id=f"msg_vrtx_{at}", **ONLY_READS) for at in (0, 10)]
    settle(first)
    write(rows[0])
    report(home)
    settle(later)
    write(b"\n", *rows)  # so the whole file is read again
    assert per_million(home) == 0.33 + 0.3


@pytest.mark.parametrize(
    ("model", "is_free"),
    [
        *[(name, False) for name in ("gpt-5.4", "openai/o3", "gemini-3-pro", "qwen3-max", "openrouter/z-ai/glm-5")],
        *[(name, True) for name in ("gpt-oss:20b", "openai/gpt-oss-120b", "gpt2", "GPT-5-Distill-Qwen3-4B", "qwen3")],
    ],
)
def test_a_model_that_only_its_maker_runs_is_not_free_on_loopback(home, model, is_free):
    tariff = Tariff(model, "2026-12-01", 0, False, False, False, "127.0.0.1:4000")
    prices = PriceList(home)
    assert (prices.billing(tariff) is Billing.FREE) == is_free
    assert prices.billing(tariff._replace(server=LOCAL_MODEL.address)) is Billing.FREE


@pytest.mark.parametrize(("category", "cost"), [("general_harms", 0), ("frontier_llm", 0.3)])
def test_a_refusal_before_any_output(home, category, cost):
    refusal = {"stop_reason": "refusal", "stop_details": {"category": category}}
    with closing(LedgerWriter(home)) as writer:
        Wire(home, writer).send(request(0), usage=counts(uncached=100_000) | {"output_tokens": 0}, message=refusal)
    with read_ledger(home) as ledger:
        totals = ledger.report().totals
    assert (totals.requests, totals.unpriced_requests, totals.cost_usd) == (1, 0, pytest.approx(cost))


def test_a_fallback_and_a_refusal_in_a_transcript(home):
    spent = {"input_tokens": 100_000, "output_tokens": 1000}
    steps = [spent | {"type": "message", "model": "claude-fable-5"}]
    steps += [spent | {"type": "fallback_message", "model": "claude-opus-4-8"}]
    refused = reply(10, model="claude-fable-5", usage={"output_tokens": 0})
    refused["message"] |= {"stop_reason": "refusal", "stop_details": {"category": "cyber"}}
    write(reply(model="claude-fable-5", creation=0, usage=spent | {"iterations": steps}), refused)
    totals = report(home).totals
    assert (totals.requests, totals.cost_usd) == (2, pytest.approx(1.05 + 0.525))
