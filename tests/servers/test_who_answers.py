"""What answered outranks what was asked for, and the user's word outranks both."""

import json
import time

import httpx
import pytest

from cachepin.messages.models import Maker, claude_model, maker_of
from tests.support import transcripts
from tests.support.bodies import PINNED, STAMP, body, encode, session
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json, end_service
from tests.support.raw_server import RawServer, message
from tests.support.sessions import URL, ask_once, read

DISTILLED = "qwen3.5-27b-claude-4.6-opus-distilled"


@pytest.mark.parametrize(
    ("name", "api_name"),
    [
        ("opus-4-6", "claude-opus-4-6"),
        ("Opus4.6", "claude-opus-4-6"),
        ("team/sonnet_4_5", "claude-sonnet-4-5"),
        ("anthropic/claude-4.5-haiku", "claude-haiku-4-5"),
        ("eu.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4"),
        ("claude-3-5-sonnet-20241022", "claude-3-5-sonnet"),
        ("claude-opus-5-6[1m]", "claude-opus-5-6"),
        ("bedrock-sonnet", None),
        ("opusplan", None),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/abc", None),
    ],
)
def test_an_unfamiliar_spelling_is_still_claude(name, api_name):
    assert maker_of(name) is Maker.ANTHROPIC
    assert (claude_model(name) and claude_model(name).api_name) == api_name


@pytest.mark.parametrize("name", [DISTILLED, "Claude-Opus-Gemma-4", "my-opus-14b", "sonnet-tune.Q4_K_M", "mythomax"])
def test_a_model_that_is_named_after_claude_is_not(name):
    assert maker_of(name) is not Maker.ANTHROPIC


@pytest.fixture
def gateway(stack):
    """It answers under the name that `aliases` gives, or else under the one that was asked for."""

    def answer(request):
        asked = json.loads(request.body)["model"]
        request.reply(encode(message(model=server.aliases.get(asked, asked))))

    server = stack.enter_context(RawServer(answer))
    server.aliases = {}
    return server


def stamp_at(gateway, url, model):
    httpx.post(f"{url}/v1/messages", json=body(system=STAMP, model=model), trust_env=False).raise_for_status()
    cachepin("report")  # by which time the call has been read
    return json.loads(gateway.received[-1].body)["system"]


def fixed_url(gateway, *flags, **env):
    path = write_settings({"env": {URL: gateway.url, **env}})
    cachepin("fix", *flags)
    return read(path)["env"][URL]


@pytest.mark.parametrize("flags", [(), ("--proxy",), ("--upstream-kind", "mixed")])
def test_a_gateways_own_name_for_claude_changes_no_body(gateway, flags):
    assert stamp_at(gateway, fixed_url(gateway, *flags, ANTHROPIC_MODEL="opus-4-6"), "opus-4-6") == STAMP


@pytest.mark.parametrize("asked", [None, "claude-opus-5-6"])
@pytest.mark.slow
def test_a_transcript_whose_replies_name_another_model_is_enough(home, gateway, asked):
    gateway.aliases = {"claude-opus-5-6": "glm-4.7"}
    transcripts.write(transcripts.reply(model="glm-4.7", requestedModel=asked, start=time.time()))
    assert stamp_at(gateway, fixed_url(gateway), "claude-opus-5-6") == PINNED
    home.prices.write_text(json.dumps({"models": {"glm-4.7": {"input": 1, "output": 0, "read": 1, "write_5m": 1}}}))
    assert cachepin_json("report")["totals"]["cost_usd"] == pytest.approx((5003 + 1000) / 1e6)


def test_another_projects_transcript_says_nothing_about_this_server(gateway, tmp_path):
    write_settings({"env": {URL: "http://127.0.0.1:9"}}, tmp_path / "other/.claude/settings.json")
    transcripts.write(transcripts.reply(model="glm-4.7", start=time.time(), cwd=str(tmp_path / "other")))
    assert fixed_url(gateway) == gateway.url


@pytest.mark.slow
def test_where_both_answer_each_name_is_learned_and_remembered(home, gateway):
    gateway.aliases = {"claude-haiku-4-5": "glm-4.7", "smart": "claude-opus-5-6"}
    url = fixed_url(gateway, "--upstream-kind", "mixed")
    assert [stamp_at(gateway, url, "claude-haiku-4-5") for _ in range(2)] == [STAMP, PINNED]
    assert [stamp_at(gateway, url, "smart") for _ in range(2)] == [PINNED, STAMP]
    end_service(home)
    ask_once()
    assert stamp_at(gateway, url, "claude-haiku-4-5") == PINNED and stamp_at(gateway, url, "smart") == STAMP


@pytest.mark.parametrize(
    ("kind", "answered", "stamp"), [("anthropic", "glm-4.7", STAMP), ("compatible", "opus", PINNED)]
)
@pytest.mark.slow
def test_the_users_word_outranks_the_reply(gateway, kind, answered, stamp):
    gateway.aliases = {"claude-opus-5-6": answered}
    url = fixed_url(gateway, "--proxy", "--upstream-kind", kind)
    assert [stamp_at(gateway, url, "claude-opus-5-6") for _ in range(2)] == [stamp] * 2


def test_a_fine_tune_in_a_transcript_neither_expires_nor_costs(home):
    transcripts.write(*transcripts.turns([20, 900], model=DISTILLED))
    assert "expired" not in [rebuild.cause for rebuild in transcripts.rebuilds(home)]
    assert cachepin_json("report")["totals"]["cost_usd"] is None


@pytest.mark.parametrize(
    ("model", "price", "local", "cost"),
    [(DISTILLED, False, 1, None), ("glm-4.7", True, 0, 0.001), ("glm-4.7:cloud", False, 0, None)],
)
@pytest.mark.slow
def test_loopback_is_free_unless_it_passes_calls_on(home, serve, gateway, model, price, local, cost):
    proxy = serve(gateway.url, "--upstream-kind", "mixed")
    if price:
        home.prices.write_text(json.dumps({"models": {model: {"input": 1, "output": 0, "read": 1, "write_5m": 1}}}))
    proxy.post("/v1/messages", json=body(model=model), headers=session())
    totals = cachepin_json("report")["totals"]
    assert (totals["local_requests"], totals["cost_usd"]) == (local, cost)
