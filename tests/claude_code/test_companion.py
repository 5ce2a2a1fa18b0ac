"""The click installs the companion, and chooses lifetime and keep-warm together."""

import time

import pytest

from cachepin.claude_code.companion import companion_folder
from cachepin.config.paths import claude_folder
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.sessions import read
from tests.support.transcripts import turns, write

SHORT_BREAKS = [20] * 6 + [400]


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
    assert "need Claude Code 2.1.287" in cachepin("fix", "--dry-run").stdout
    write_settings({"disableAllHooks": True})
    assert "companion cannot load" in cachepin("fix", "--keep-warm").stdout
    assert not companion_folder(claude_folder()).exists() and not cachepin_json("config")["keep_warm"]


def test_lifetime_and_keep_warm_are_chosen_together():
    history(SHORT_BREAKS)
    assert "Keep-warm would pay for you" in cachepin("fix").stdout
    assert read(claude_folder() / "settings.json") == {"promptCacheTtl": "1h"}
    assert "refreshes for $" in cachepin("fix", "--keep-warm").stdout
    assert read(claude_folder() / "settings.json") == {"promptCacheTtl": "5m"} and cachepin_json("config")["keep_warm"]


@pytest.mark.parametrize(("gaps", "lifetime", "login"), [([20] * 7, 300, "key"), (SHORT_BREAKS, 3600, "login")])
def test_it_is_not_recommended_without_a_gain(gaps, lifetime, login):
    history(gaps, lifetime, login)
    assert "Keep-warm would pay" not in cachepin("fix").stdout
    assert "not recommended" in cachepin("fix", "--keep-warm").stdout
    assert not (claude_folder() / "settings.json").exists()
