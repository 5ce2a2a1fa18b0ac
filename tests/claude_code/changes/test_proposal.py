"""Each row of the click's table."""

import json
import os
import time
from pathlib import Path

import pytest

from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.config.files import save_json
from cachepin.config.paths import claude_folder
from cachepin.diagnosis.audit import Audit
from cachepin.diagnosis.causes import Cause
from cachepin.operations import fix
from cachepin.operations.catch_up import catch_up
from cachepin.savings.history_summary import HistorySummary, LatestSession
from cachepin.servers.server import Answers
from cachepin.usage.rebuilds import CauseTotals
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import prompt, reply, turns, write

SWITCH, URL = "CLAUDE_CODE_ATTRIBUTION_HEADER", "http://127.0.0.1:9"
BREAKS, NO_BREAKS = [20, 20, 900] * 70, [20] * 210


def recently(**fields):
    return {"start": time.time() - 5 * 86400, **fields}


def login(kind, provider="firstParty"):
    return {"type": "api-request-route", "provider": provider, "credential": kind, "sessionId": "s1"}


@pytest.fixture
def proposal(home):
    def made(**options):
        catch_up(home)
        found = fix.propose_fix(home, Path.cwd(), FixOptions(**options))
        found.values = {edit.key[-1]: edit.value for change in found.changes for edit in change.edits}
        found.changes_of_settings = [change for change in found.changes if change.edits]
        found.said = " ".join(found.notes)
        return found

    return made


@pytest.fixture
def history(monkeypatch):
    def pretend(client, losses):
        summary = HistorySummary(latest=LatestSession(client=client), causes=losses)
        monkeypatch.setattr(fix, "read_history_summary", lambda *_: summary)

    return pretend


def managed(values):
    write_settings(values, Path(os.environ["CACHEPIN_MANAGED_SETTINGS_DIR"], "managed-settings.json"))


@pytest.mark.parametrize(("version", "search"), [("2.1.170", None), ("2.1.358", "false")])
def test_another_server_that_history_reveals_is_routed_with_the_fixes_on(proposal, version, search):
    write_settings({"env": {"ANTHROPIC_BASE_URL": URL}})
    write(reply(model="qwen3", version=version, **recently()))
    cachepin("config", "pin_stamp", "off")
    found = proposal()
    assert (
        found.route.server.answers is Answers.ANOTHER_MODEL
        and {"SessionStart", "UserPromptSubmit"} < found.values.keys()
    )
    assert found.values.get("ENABLE_TOOL_SEARCH") == search and {"pin_stamp": True} in [
        change.options for change in found.changes
    ]


@pytest.mark.parametrize("env", [{}, {"ANTHROPIC_BASE_URL": URL}, {"CLAUDE_CODE_USE_BEDROCK": "1"}])
def test_where_claude_answers_only_documented_settings_change(proposal, env):
    write_settings({"env": env})
    write(*turns(BREAKS, **recently(version="2.1.358")))
    assert (proposal().route, proposal().values) == (None, {"promptCacheTtl": "1h"})


@pytest.mark.parametrize(
    ("version", "gaps", "lifetime", "who", "env", "expected"),
    [
        ("2.1.170", BREAKS, 300, None, {}, {"ENABLE_PROMPT_CACHING_1H": "1"}),
        ("2.1.88", BREAKS, 300, None, {}, {}),
        ("2.1.358", BREAKS[:30], 300, None, {}, {}),
        ("2.1.358", BREAKS[:199], 300, None, {}, {"promptCacheTtl": "1h"}),  # few requests, but a large gain
        ("2.1.358", NO_BREAKS, 300, "key", {}, {}),
        ("2.1.358", NO_BREAKS, 3600, "key", {}, {"promptCacheTtl": "5m"}),
        ("2.1.358", NO_BREAKS, 3600, "subscription", {"ANTHROPIC_API_KEY": "unused"}, {}),
        ("2.1.358", NO_BREAKS, 3600, None, {}, {}),
        ("2.1.170", NO_BREAKS, 3600, "key", {"ENABLE_PROMPT_CACHING_1H": "1"}, {"ENABLE_PROMPT_CACHING_1H": "0"}),
        ("2.1.358", BREAKS, 300, None, {"CLAUDE_CODE_PROMPT_CACHE_TTL": "5m"}, {"CLAUDE_CODE_PROMPT_CACHE_TTL": "1h"}),
        (
            "2.1.358",
            BREAKS,
            300,
            None,
            {"FORCE_PROMPT_CACHING_5M": "1"},
            {"FORCE_PROMPT_CACHING_5M": "0", "promptCacheTtl": "1h"},
        ),
    ],
)
def test_the_lifetime_follows_the_replay_in_the_clients_own_form(
    home, proposal, version, gaps, lifetime, who, env, expected
):
    write_settings({"env": env | {SWITCH: "0"}})
    write(*[login(who)] * bool(who), *turns(gaps, lifetime=lifetime, **recently(version=version)))
    found = proposal()
    assert found.values == expected and all("rebuild once" in change.reason for change in found.changes_of_settings)
    assert ("Upgrade Claude Code" in found.said) == (version == "2.1.88")
    fix.carry_out(home, found)
    assert proposal().values == {}


def test_subagents_get_a_lifetime_of_their_own(proposal):
    write(*turns(NO_BREAKS, **recently(version="2.1.358")))
    write(*turns(BREAKS, **recently()), name="s1/subagents/agent-a.jsonl")
    assert proposal().values == {"subagentPromptCacheTtl": "1h"}


def test_disabled_caching_is_corrected_or_its_place_is_named(proposal, monkeypatch):
    write_settings({"env": {"DISABLE_PROMPT_CACHING": "1"}}, Path(".claude/settings.json"))
    managed({"env": {"DISABLE_PROMPT_CACHING_OPUS": "true"}})
    monkeypatch.setenv("DISABLE_PROMPT_CACHING_HAIKU", "1")
    found = proposal()
    assert (
        found.values == {"DISABLE_PROMPT_CACHING": "0"}
        and found.changes_of_settings[0].edits[0].path.name == "settings.local.json"
    )
    assert "managed-settings.json" in found.said and "_HAIKU is set in the shell" in found.said


@pytest.mark.parametrize("cause", ["tools", "expired"])
def test_tool_search_comes_back_only_where_tools_cause_misses(proposal, history, cause):
    write_settings({"env": {"ENABLE_TOOL_SEARCH": "false"}})
    history(client="2.1.358", losses=[CauseTotals(Cause(cause), 3, 90_000, 1.5)])
    assert proposal().values == ({"ENABLE_TOOL_SEARCH": "true"} if cause == "tools" else {})


@pytest.mark.parametrize(
    ("version", "mode", "audit", "env", "outcome"),
    [
        ("2.1.68", "default", None, {}, None),
        ("2.1.69", "default", None, {}, "set"),
        ("2.1.180", "plan", None, {}, "set"),
        ("2.1.181", "default", "no difference", {}, None),
        ("2.1.170", "auto", None, {}, "skipped"),
        ("2.1.358", "auto", "the stamp costs", {}, "set"),
        ("2.1.358", "auto", "the stamp costs", {"ANTHROPIC_PROFILE": "work"}, "skipped"),
        ("2.1.170", "default", None, {"ANTHROPIC_BASE_URL": URL}, None),
    ],
)
def test_the_attribution_switch(home, proposal, version, mode, audit, env, outcome):
    write_settings({"env": env})
    write(prompt(permissionMode=mode, **recently()), reply(**recently(version=version)))
    if audit:
        save_json(home.audit, Audit(time=0, simulated=False, server="api.anthropic.com", verdict=audit, sessions=[]))
    found = proposal()
    assert (found.values == {SWITCH: "0"}, "auto mode" in found.said) == (outcome == "set", outcome == "skipped")
    assert bool(fix.propose_stamp_switch(home).warning) == (outcome == "skipped")


def test_a_stamp_that_history_shows_costing_is_switched_off(proposal, history):
    history(client="2.1.358", losses=[CauseTotals(Cause("stamp"), 9, 80_000, 0.4)])
    assert proposal().values == {SWITCH: "0"} and "$0.40" in proposal().changes_of_settings[0].gain


@pytest.mark.parametrize("version", ["2.1.50", "2.1.358"])
def test_an_upgrade_is_advised_for_what_it_mends(proposal, history, version):
    history(client=version, losses=[CauseTotals(Cause("system"), 3, 90_000, 1.5)])
    assert ("Upgrade Claude Code" in proposal().said) == (version == "2.1.50")


def test_with_nothing_to_gain_nothing_changes_and_the_largest_loss_is_shown():
    write(*turns([20, 9000, 20], **recently(version="2.1.358")))
    said = cachepin("fix").stdout
    assert "nothing to gain" in said and "expired" in said and "40,000 tokens" in said
    assert not (claude_folder() / "settings.json").exists() and not cachepin_json("status")["running"]


def test_a_url_from_the_shell_is_written_only_when_asked(proposal, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", URL)
    found = proposal(answers=Answers.ANOTHER_MODEL)
    assert not found.changes_of_settings and "cachepin run" in found.said and "--global" in found.said
    assert proposal(answers=Answers.ANOTHER_MODEL, everywhere=True).route.server.url == URL


def test_a_server_that_only_history_knows_is_routed_only_when_named(proposal):
    write(reply(model="glm-5", **recently()))
    assert not proposal().changes_of_settings and "cachepin run" in proposal().said and "--upstream" in proposal().said
    assert proposal(url=URL).route.server.url == URL


def test_the_proxy_in_front_of_anthropic_is_a_choice_that_restores_what_it_can(home, proposal):
    write_settings({"env": {"ENABLE_TOOL_SEARCH": "auto"}})
    assert proposal().route is None
    found = proposal(proxy=True)
    assert "Remote Control" in found.warning and "ENABLE_TOOL_SEARCH" not in found.values
    assert {"CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING", "CLAUDE_CODE_GATEWAY_HINT_HEADERS"} < found.values.keys()
    fix.carry_out(home, found)
    assert (proposal(proxy=True).warning, proposal(proxy=True).changes_of_settings) == (None, [])


@pytest.mark.parametrize(
    "policy",
    [
        {"env": {"ANTHROPIC_BASE_URL": URL}},
        {"allowedProviders": ["anthropic"]},
        {"allowManagedHooksOnly": True},
        {"strictPluginOnlyCustomization": True},
        {"strictPluginOnlyCustomization": ["skills", "hooks"]},
        None,
    ],
)
def test_an_organisations_settings_are_never_routed_around(proposal, policy):
    if policy:
        managed(policy)
    else:
        write_settings({"permissions": {"deny": ["Bash"]}}, claude_folder() / "remote-settings.json")
    found = proposal(proxy=True)
    assert (found.route, found.changes_of_settings) == (None, []) and (
        "managed-settings.json" if policy else "organisation"
    ) in found.said


@pytest.mark.parametrize(("exempt", "expected"), [("", "127.0.0.1"), (".corp", ".corp,127.0.0.1"), ("*", None)])
def test_loopback_is_exempt_from_the_users_http_proxy(proposal, exempt, expected):
    write_settings({"env": {"ANTHROPIC_BASE_URL": URL, "HTTPS_PROXY": URL, "NO_PROXY": exempt}})
    assert proposal(answers=Answers.ANOTHER_MODEL).values.get("NO_PROXY") == expected


def test_status_shows_overrides_and_before_against_after():
    write(*turns(BREAKS, **recently(version="2.1.358")))
    assert cachepin_json("fix", "--dry-run") == cachepin_json("fix")
    assert "Too early to tell" in cachepin("status").stdout
    write(*turns([1] * 60, start=time.time(), session="s2"), name="s2.jsonl")
    proof = cachepin_json("status")["proof"]
    assert (proof["before"]["requests"], proof["after"]["requests"], proof["too_early"]) == (210, 60, False)
    assert proof["after"]["hit_ratio"] > proof["before"]["hit_ratio"] and not cachepin_json("status")["warnings"]
    write_settings({"promptCacheTtl": "5m"}, Path(".claude/settings.json"))
    assert "overrides cachepin's promptCacheTtl" in cachepin("status").stdout
    write_settings({"promptCacheTtl": "5m"})
    assert "Something else has changed promptCacheTtl" in json.dumps(cachepin_json("status")["warnings"])


def test_claudes_settings_are_still_mended_beside_a_server_that_is_not_found(proposal):
    write_settings({"env": {"DISABLE_PROMPT_CACHING": "1"}})
    write(reply(model="glm-5", **recently()))
    assert "glm-5" in proposal().said and proposal().values == {"DISABLE_PROMPT_CACHING": "0"}


def test_a_subscriber_who_also_uses_a_key_keeps_the_long_lifetime(proposal):
    write(login("subscription"), *turns(NO_BREAKS, lifetime=3600, **recently(version="2.1.358")))
    write(
        login("key") | {"sessionId": "s2"},
        reply(session="s2", hour=True, version="2.1.358", start=time.time()),
        name="s2.jsonl",
    )
    assert proposal().values == {}
