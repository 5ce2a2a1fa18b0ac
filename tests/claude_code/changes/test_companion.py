"""The click installs the companion, and chooses lifetime and keep-warm together."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from cachepin.claude_code.changes.companion import companion_folder
from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.config.paths import claude_folder
from cachepin.operations import fix
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.history import Group, GroupHistory
from cachepin.savings.history_summary import HistorySummary, LatestSession
from cachepin.savings.replay import Outcome, Turn
from cachepin.savings.steps import StepName
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.sessions import read
from tests.support.transcripts import turns, write

SHORT_BREAKS = [20] * 6 + [400]
SMALL_TURN = Turn("a", 0, 20_000, 0, Rates(3, 0.3, 3.75, 6, 15))


def history(gaps, lifetime=300, login="key", version="2.1.358"):
    rows = turns(gaps * 30, lifetime=lifetime, start=time.time() - 5 * 86400, version=version, model="claude-opus-5-6")
    write({"type": "api-request-route", "credential": login, "sessionId": "s1"}, *rows)


@pytest.mark.parametrize("record", ["kept", "lost"])
@pytest.mark.parametrize("other_skills", [False, True])
def test_plain_fix_installs_it_and_undo_leaves_no_file(home, record, other_skills):
    if other_skills:
        (claude_folder() / "skills" / "mine").mkdir(parents=True)
    before = sorted(claude_folder().rglob("*"))
    cachepin("fix", "--dry-run")
    assert sorted(claude_folder().rglob("*")) == before
    cachepin("fix")
    assert (companion_folder(claude_folder()) / "hooks" / "register.ts").is_file()
    assert not cachepin_json("config")["keep_warm"] and not cachepin_json("fix")["changes"]
    if record == "lost":
        for path in (home.undo_record, *claude_folder().glob("cachepin-undo-*")):
            path.unlink()
    assert "Removed" in cachepin("undo").stdout and sorted(claude_folder().rglob("*")) == before


def test_a_folder_of_that_name_that_is_not_ours_is_left_alone():
    theirs = write_settings({}, companion_folder(claude_folder()) / "SKILL.json")
    assert "holds something else" in cachepin("fix").stdout
    cachepin("undo")
    assert list(theirs.parent.iterdir()) == [theirs]


def test_where_mods_cannot_load_the_plan_says_so():
    history([20], version="2.1.170")
    assert "needs Claude Code 2.1.333" in cachepin("fix", "--dry-run").stdout
    write_settings({"disableAllHooks": True})
    assert "companion cannot load" in cachepin("fix", "--keep-warm").stdout
    assert not companion_folder(claude_folder()).exists() and not cachepin_json("config")["keep_warm"]


@dataclass
class MadeUpHistory(GroupHistory):
    costs: dict = field(default_factory=dict)

    def outcome(self, scenario):
        return Outcome(0.9, self.costs[f"{scenario.lifetime}{'+warm' * bool(scenario.actions)}"], {}, {})


def plan_for(home, monkeypatch, client="2.1.358", login="key", costs=None, keep_warm=False):
    summary = HistorySummary(latest=LatestSession(client=client), login=login)
    if costs:
        summary.history.cost_usd = costs["5m"]
        summary.history.groups[Group.MAIN] = MadeUpHistory([SMALL_TURN] * 500, Lifetime.SHORT, costs=costs)
    monkeypatch.setattr(fix, "read_history_summary", lambda *_: summary)
    return fix.propose_fix(home, Path.cwd(), FixOptions(steps=frozenset([StepName.KEEP_WARM] * keep_warm)))


def managed(values):
    write_settings(values, Path(os.environ["CACHEPIN_MANAGED_SETTINGS_DIR"], "managed-settings.json"))


@pytest.mark.parametrize(("client", "loads", "refreshes"), [("2.1.332", 0, 0), ("2.1.336", 1, 0), ("2.1.339", 1, 1)])
def test_each_client_is_promised_only_what_it_can_do(home, monkeypatch, client, loads, refreshes):
    proposal = plan_for(home, monkeypatch, client, keep_warm=True)
    install, keep_warm = proposal.changes
    assert ("until you upgrade" not in install.gain, "until you upgrade" not in keep_warm.gain) == (loads, refreshes)
    assert ("2.1.339" in " ".join(proposal.notes)) != refreshes
    assert "Compacting needs Claude Code 2.1.350." in proposal.notes


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}, "allowMan"),
        ({"strictKnownMarketplaces": []}, "strictKnownMarketplaces"),
        ({"strictKnownMarketplaces": [{"source": "github", "repo": "acme/mods"}]}, "strictKnownMarketplaces"),
        ({"blockedMarketplaces": [{"source": "skills-dir"}]}, "blockedMarketplaces"),
        ({"strictKnownMarketplaces": [{"source": "skills-dir"}], "pluginConfigs": 3}, None),
    ],
)
def test_a_policy_that_keeps_it_from_loading_is_named(home, monkeypatch, policy, reason):
    managed(policy)
    proposal = plan_for(home, monkeypatch)
    assert any(change.companion for change in proposal.changes) == (reason is None)
    assert any(note.startswith(reason or "") and "cannot load" in note for note in proposal.notes) == (
        reason is not None
    )


@pytest.mark.parametrize("cause", ["managed settings", "Team login", "Enterprise login", None])
def test_under_an_organisations_guard_the_click_and_status_say_what_works(cause):
    kind = {"Team login": "claude_team", "Enterprise login": "claude_enterprise"}.get(cause, "claude_max")
    write_settings({"oauthAccount": {"organizationType": kind}}, claude_folder() / ".claude.json")
    managed({"cleanupPeriodDays": 20} if cause == "managed settings" else {})
    said = cachepin("fix", "--keep-warm").stdout
    status = cachepin_json("status")
    assert ("whichever alias" in said) == status["options"]["keep_warm"] == (cause is None)
    for text in (said, " ".join(status["companion"])):
        assert cause in text and "no keep-warm" in text if cause else "'s guard" not in text


@pytest.mark.parametrize("login", ["key", "subscription", None])
def test_consent_names_anthropics_terms_to_whoever_may_have_a_subscription(home, monkeypatch, login):
    *_, keep_warm = plan_for(home, monkeypatch, login=login, keep_warm=True).changes
    assert ("neither name nor clearly allow" in keep_warm.reason) == (login != "key")


@pytest.mark.parametrize(("five_minutes_warm", "lifetimes"), [(81, ["1h"]), (78, [])])
def test_keep_warm_gets_the_lifetime_that_is_cheapest_with_it(home, monkeypatch, five_minutes_warm, lifetimes):
    costs = {"5m": 100, "1h": 80, "5m+warm": five_minutes_warm, "1h+warm": 79.5}
    proposal = plan_for(home, monkeypatch, costs=costs, keep_warm=True)
    assert [edit.value for change in proposal.changes for edit in change.edits] == lifetimes


def test_keep_warm_is_offered_where_it_pays():
    history([20] * 6 + [3900], lifetime=3600)
    assert "Keep-warm would pay for you" in cachepin("fix").stdout and not cachepin_json("config")["keep_warm"]


def test_a_second_click_chooses_anew_warns_of_rebuilds_and_keeps_the_baseline():
    history(SHORT_BREAKS)
    first = cachepin("fix").stdout
    assert "will rebuild" not in first
    assert read(claude_folder() / "settings.json") == {"promptCacheTtl": "1h"}
    baseline = cachepin_json("status")["proof"]["fixed_at"]
    second = cachepin("fix", "--keep-warm").stdout
    assert "will rebuild" in second and "had this lifetime already" in second
    status = cachepin_json("status")
    assert read(claude_folder() / "settings.json") == {"promptCacheTtl": "5m"} and status["options"]["keep_warm"]
    assert status["proof"]["fixed_at"] == baseline


@pytest.mark.parametrize(("gaps", "lifetime", "login"), [([20] * 7, 300, "key"), (SHORT_BREAKS, 3600, "login")])
def test_it_is_not_recommended_without_a_gain(gaps, lifetime, login):
    history(gaps, lifetime, login)
    assert "Keep-warm would pay" not in cachepin("fix").stdout
    assert "not recommended" in cachepin("fix", "--keep-warm").stdout
    assert not (claude_folder() / "settings.json").exists()
