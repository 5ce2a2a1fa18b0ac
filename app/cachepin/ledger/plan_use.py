"""How much of its subscription's limits each account has used."""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from cachepin.config.paths import claude_folder
from cachepin.ledger.days import the_present
from cachepin.messages.exchange import SubscriptionUse
from cachepin.messages.failures import WindowName
from cachepin.usage.windows import Sighting, Window, windows_of

_WEEK = WindowName.SEVEN_DAY.seconds
_FIGURES = ", ".join(SubscriptionUse.__struct_fields__)
_STORE = f"""INSERT OR REPLACE INTO plan_use (minute, seen, session, account, {_FIGURES})
    VALUES (:minute, :seen, :session, :account, :five_hour, :seven_day, :five_hour_reset, :seven_day_reset)"""
_LATEST_OF_EACH_SESSION = "SELECT max(minute), session FROM plan_use WHERE minute BETWEEN ? AND ? GROUP BY session"
_LATEST_READINGS = f"""SELECT seen, session, {_FIGURES} FROM plan_use
    WHERE (minute, session) IN ({_LATEST_OF_EACH_SESSION}) ORDER BY seen, rowid"""
_READINGS = f"SELECT seen, session, {_FIGURES} FROM plan_use WHERE minute BETWEEN ? AND ?"
_HITS = """SELECT time, session, reached, resets FROM api_errors
    WHERE time BETWEEN ? AND ? AND reached IN ('five_hour', 'seven_day') ORDER BY time"""
_OWNER = """SELECT (SELECT transcript FROM sessions WHERE session = :session),
    (SELECT max(account) FROM plan_use WHERE session = :session)"""
_NO_USE = SubscriptionUse(None, None, None, None)


class PlanReading(NamedTuple):
    use: SubscriptionUse
    seen: float
    session: str
    account: str | None = None


class AccountUse(NamedTuple):
    account: str
    """The Claude folder that holds its login or, where only the proxy saw it, a hash."""
    use: SubscriptionUse


class Accounts(dict[str, str]):
    """Each session's, looked up when it is first asked for."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __missing__(self, session: str) -> str:
        transcript, hashed = self._db.execute(_OWNER, {"session": session}).fetchone()
        self[session] = _folder_of(transcript) or hashed or str(claude_folder())
        return self[session]


def store_plan_readings(db: sqlite3.Connection, readings: Iterable[PlanReading]) -> None:
    for use, seen, session, account in readings:
        place = {"minute": seen // 60, "seen": seen, "session": session, "account": account}
        db.execute(_STORE, {**place, **msgspec.structs.asdict(use)})
        db.execute("DELETE FROM plan_use WHERE minute > ?", (the_present() // 60,))  # the clock was once ahead


def read_account_uses(db: sqlite3.Connection) -> list[AccountUse]:
    """Each account's latest, less any window that has been reset since. Our own first, and then the fullest."""
    now = time.time()
    accounts = Accounts(db)
    latest: dict[str, SubscriptionUse] = {}
    last_seen = {}
    for seen, session, *figures in db.execute(_LATEST_READINGS, ((now - _WEEK) // 60, the_present() // 60)):
        latest[accounts[session]] = SubscriptionUse(*figures).as_of(seen, now) or _NO_USE
        last_seen[accounts[session]] = seen
    for seen, session, name, resets in db.execute(_HITS, (now - _WEEK, the_present())):
        account = accounts[session]
        if resets and resets > now and seen >= last_seen.get(account, 0):
            used_up = {name: 1.0, f"{name}_reset": resets}
            latest[account] = msgspec.structs.replace(latest.get(account, _NO_USE), **used_up)
    found = [AccountUse(account, use) for account, use in latest.items() if use != _NO_USE]
    return sorted(found, key=_rank, reverse=True)


def read_windows(db: sqlite3.Connection, since: float = 0) -> list[Window]:
    """The newest first, by when each began."""
    accounts = Accounts(db)
    sightings = defaultdict(list)
    for name, sighting in _sightings(db, since):
        sightings[name, accounts[sighting.session]].append(sighting)
    windows = [window for (name, account), seen in sightings.items() for window in windows_of(name, account, seen)]
    return sorted(windows, key=lambda window: window.start, reverse=True)


def _sightings(db: sqlite3.Connection, since: float) -> Iterator[tuple[WindowName, Sighting]]:
    for seen, session, *figures in db.execute(_READINGS, (since // 60, the_present() // 60)):
        use = SubscriptionUse(*figures)
        if use.five_hour is not None:
            yield WindowName.FIVE_HOUR, Sighting(seen, session, use.five_hour, use.five_hour_reset)
        if use.seven_day is not None:
            yield WindowName.SEVEN_DAY, Sighting(seen, session, use.seven_day, use.seven_day_reset)
    for seen, session, name, resets in db.execute(_HITS, (since, the_present())):
        yield WindowName(name), Sighting(seen, session, 1.0, resets)


def _rank(one: AccountUse) -> tuple[bool, float]:
    return one.account == str(claude_folder()), max(one.use.five_hour or 0, one.use.seven_day or 0)


def _folder_of(transcript: str | None) -> str:
    return (transcript or "").rpartition(f"{os.sep}projects{os.sep}")[0]
