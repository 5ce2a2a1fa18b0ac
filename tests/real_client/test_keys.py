"""Each credential of the real client reaches its own server."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from cachepin.claude_code.changes.undo import PICK_UP_SECONDS
from cachepin.simulator.server import Simulator
from tests.support.client import VERSIONS, claude, conversation, write_settings
from tests.support.processes import CACHEPIN, cachepin
from tests.support.sessions import URL, credentials_in

pytestmark = pytest.mark.client
ANOTHER_MODEL = ("--upstream-kind", "compatible")
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "subscription"}
SHARED = Path(".claude/settings.json")
RUN = [*CACHEPIN, "run", "--"]


class Named:
    def __init__(self, host, name):
        self.simulator = Simulator()
        self.url = host(self.simulator)
        self.key = f"key-of-{name}"
        self.alias = SUBSCRIPTION | {URL: self.url, "ANTHROPIC_AUTH_TOKEN": self.key}

    def take(self):
        """Every credential that has come since the last time; None where no request has."""
        calls = list(self.simulator.calls)
        self.simulator.calls.clear()
        return set().union(*(credentials_in(call.headers) for call in calls)) if calls else None


@pytest.fixture
def a(host):
    return Named(host, "a")


@pytest.fixture
def b(host):
    return Named(host, "b")


@pytest.mark.parametrize("version", VERSIONS)
def test_two_aliases_and_a_subscription_after_a_fix_for_one(a, b, version):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    for flags in ((), ("--bare",)):
        claude(version, "Hello.", *flags, **b.alias)
        assert (a.take(), b.take()) == (None, {b.key})
    claude(version, "Hello.", **a.alias)
    assert (a.take(), b.take()) == ({a.key}, None)
    claude(version, "Hello.", **SUBSCRIPTION)
    assert (a.take(), b.take()) == (set(), None)
    claude(version, "Hello.", before=RUN, **b.alias)
    assert (a.take(), b.take()) == (None, {b.key})


@pytest.mark.parametrize("version", ["2.1.170", "2.1.358"])
def test_running_sessions_keep_their_servers_through_a_fix_and_an_undo(a, b, version):
    with conversation(version, **b.alias) as ask_b:
        ask_b("Before.")
        cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
        with conversation(version, **SUBSCRIPTION) as ask_plain:
            for step in (lambda: None, lambda: cachepin("undo")):
                step()
                time.sleep(PICK_UP_SECONDS)
                assert ask_plain("Hello.")["result"] == ask_b("Hello.")["result"] == "Done."
                assert (a.take(), b.take()) == (set(), {b.key})


@pytest.mark.parametrize(("version", "reads_the_root"), [("2.1.170", False), ("2.1.358", True)])
def test_run_in_a_subfolder_goes_where_that_client_would(a, b, version, reads_the_root):
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path("sub").mkdir()
    write_settings({"env": {URL: a.url, "ANTHROPIC_API_KEY": a.key}})
    write_settings({"env": {URL: b.url, "ANTHROPIC_API_KEY": b.key}}, Path(".claude/settings.local.json"))
    claude(version, "Hello.", before=RUN, cwd="sub")
    assert (a.take(), b.take()) == ((None, {b.key}) if reads_the_root else ({a.key}, None))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("before", [(), RUN], ids=["fixed", "run"])
def test_a_launch_goes_where_the_settings_that_it_reads_say(a, b, version, before):
    write_settings({"env": {URL: a.url, "ANTHROPIC_API_KEY": a.key}})
    write_settings({"env": {URL: b.url}}, SHARED)
    if not before:
        cachepin("fix", *ANOTHER_MODEL)
    claude(version, "Hello.", "--setting-sources", "user,local", before=before)
    assert (a.take(), b.take()) == ({a.key}, None)
    given = json.dumps({"env": {"ANTHROPIC_API_KEY": b.key}})
    claude(version, "Hello.", f"--settings={given}", before=before)
    assert (a.take(), b.take()) == (None, {b.key})


def test_a_client_that_hides_its_flags_goes_where_its_key_shows_or_is_refused(a, b):
    write_settings({"env": {URL: a.url, "ANTHROPIC_API_KEY": a.key}})
    write_settings({"env": {URL: b.url, "ANTHROPIC_API_KEY": b.key}}, SHARED)
    cachepin("fix", *ANOTHER_MODEL)
    claude("2.1.88", "Hello.")
    assert (a.take(), b.take()) == (None, {b.key})
    claude("2.1.88", "Hello.", "--setting-sources", "user,local")
    assert (a.take(), b.take()) == ({a.key}, None)
    assert "hides its flags" in claude("2.1.88", "Hello.", "--setting-sources", "local", check=False).stdout
    assert (a.take(), b.take()) == (None, None)


def test_the_other_ways_to_choose_settings_hold_through_run(a, b):
    write_settings({"env": b.alias}, SHARED)
    Path("other").mkdir()
    for flags in (["--restricted"], ["--project-config-root", str(Path("other").absolute())], ["--setting-sources="]):
        claude("2.1.358", "Hello.", *flags, before=RUN, **a.alias)
        assert (a.take(), b.take()) == ({a.key}, None)
    claude("2.1.358", "Hello.", "--managed-settings", json.dumps({"env": a.alias}), before=RUN)
    assert (a.take(), b.take()) == (None, {b.key})


def test_a_key_of_anthropics_is_kept_from_a_third_party(a):
    cachepin("fix", "--global", *ANOTHER_MODEL, env=os.environ | a.alias)
    claude("2.1.358", "Hello.", ANTHROPIC_API_KEY="sk-ant-api03-dummy")
    assert a.take() == set()
