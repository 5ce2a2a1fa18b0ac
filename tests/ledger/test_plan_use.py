"""Each account has limits of its own, and a wrong clock freezes nothing."""

import time

from cachepin.config.paths import claude_folder
from cachepin.desktop.tray_state import read_tray_state
from cachepin.ledger.write.store import Observations
from cachepin.messages.exchange import SessionFacts, SubscriptionUse
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import reply, report, write


def see(wire, share, session, folder, *, ahead=0):
    seen = time.time() + ahead
    observations = Observations()
    observations.add_plan_use(SubscriptionUse(share, None, seen + 3600, None), seen, session)
    observations.sessions.append(SessionFacts(session, transcript=str(folder / "projects" / "p" / "s.jsonl")))
    with wire.writer.transaction() as db:
        observations.store(db)


def test_each_account_keeps_its_own_use(wire):
    write(reply())
    work = claude_folder().with_name(".claude-work")
    see(wire, 0.03, "s1", claude_folder())
    see(wire, 0.95, "s2", work)
    found = cachepin_json("report")
    assert found["plan_use"]["five_hour"] == 0.03
    uses = {one["account"]: one["plan_use"]["five_hour"] for one in found["accounts"]}
    assert uses == {str(claude_folder()): 0.03, str(work): 0.95}
    assert "5-hour limit of .claude-work: 95% used" in cachepin("report").stdout


def test_what_was_seen_while_the_clock_was_ahead_does_not_stay_the_latest(home, wire):
    see(wire, 0.9, "s1", claude_folder(), ahead=86400)
    see(wire, 0.2, "s1", claude_folder())
    write(reply(start=time.time() + 86400), reply(start=time.time() - 60))
    assert report(home).totals.requests == 2
    pulse = read_tray_state(home)
    assert [limit.used for limit in pulse.limits] == [0.2]
    assert pulse.last_hour.requests == 1
