"""The desktop app's Cowork sessions are read, and never fixed."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from cachepin.config.claude_folders import other_folders_to_fix
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.service.follower import Follower
from cachepin.service.status_feed import StatusFeed
from tests.support.processes import cachepin, wait_until
from tests.support.transcripts import lines, reply, report

APPS = {
    "macOS": ("HOME", "Library/Application Support/Claude"),
    "Linux": ("HOME", ".config/Claude"),
    "Windows": ("APPDATA", "Claude"),
    "Microsoft Store": ("LOCALAPPDATA", "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"),
}


def cowork(system="Linux", place="local_1"):
    """A session of one request, and beside it files that are no transcripts."""
    variable, app = APPS[system]
    session = Path(os.environ[variable], app, "local-agent-mode-sessions", "account", "firm", place)
    for name in ("audit.jsonl", "outputs/found.jsonl", ".claude/projects/-sessions-owl/c1.jsonl"):
        (session / name).parent.mkdir(parents=True, exist_ok=True)
        (session / name).write_bytes(lines(reply(session=place)))
    return session


@pytest.mark.parametrize("place", ["local_1", "agent/local_1", "local_1/agent"])
@pytest.mark.parametrize("system", APPS)
def test_a_session_is_counted_once(home, system, place):
    cowork(system, place)
    assert report(home).totals.requests == 1


def test_a_config_folder_that_lies_elsewhere_stands_apart(home, tmp_path, monkeypatch):
    cowork()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "else" / "where"))
    assert report(home).totals.requests == 0


def test_the_fix_leaves_it_alone(home):
    sessions = cowork().parents[2]
    before = sorted(sessions.rglob("*"))
    assert other_folders_to_fix(home) == []
    cachepin("fix")
    assert sorted(sessions.rglob("*")) == before


def test_new_sessions_are_followed(home):
    def counted():
        with read_ledger(home) as ledger:
            return {session.id: session.totals.requests for session in ledger.report().sessions}

    with closing(LedgerWriter(home)) as writer, closing(Follower(home, writer, StatusFeed())):
        for number in range(3):
            place = f"local_{number}"
            cowork(place=place)
            wait_until(lambda place=place: place in counted())
    assert counted() == {"local_0": 1, "local_1": 1, "local_2": 1}
