"""How much of its subscription's limits each account has used."""

import os
import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from cachepin.config.paths import claude_folder
from cachepin.ledger.days import the_present
from cachepin.messages.exchange import SubscriptionUse

_WEEK = 7 * 86400
_STORE = f"""INSERT OR REPLACE INTO plan_use (minute, session, account, {", ".join(SubscriptionUse.__struct_fields__)})
    VALUES (:minute, :session, :account, :five_hour, :seven_day, :five_hour_reset, :seven_day_reset)"""
_LATEST_OF_EACH_SESSION = "SELECT max(minute), session FROM plan_use WHERE minute BETWEEN ? AND ? GROUP BY session"
_READINGS = f"""SELECT minute, session, transcript, {", ".join(SubscriptionUse.__struct_fields__)},
    (SELECT max(account) FROM plan_use AS own WHERE own.session = plan_use.session)
    FROM plan_use LEFT JOIN sessions USING (session)
    WHERE (minute, session) IN ({_LATEST_OF_EACH_SESSION}) ORDER BY minute, plan_use.rowid"""


class PlanReading(NamedTuple):
    use: SubscriptionUse
    seen: float
    session: str
    account: str | None = None


class AccountUse(NamedTuple):
    account: str
    """The Claude folder that holds its login or, where only the proxy saw it, a hash."""
    use: SubscriptionUse
    others_sessions: frozenset[str]
    """Those that are known to run under another account."""


def store_plan_readings(db: sqlite3.Connection, readings: Iterable[PlanReading]) -> None:
    for use, seen, session, account in readings:
        db.execute(
            _STORE, {"minute": seen // 60, "session": session, "account": account, **msgspec.structs.asdict(use)}
        )
        db.execute("DELETE FROM plan_use WHERE minute > ?", (the_present() // 60,))  # the clock was once ahead


def read_account_uses(db: sqlite3.Connection) -> list[AccountUse]:
    """Each account's latest, less any window that has been reset since. Our own first, and then the fullest."""
    now = time.time()
    latest: dict[str, SubscriptionUse | None] = {}
    accounts = {}
    minutes = ((now - _WEEK) // 60, the_present() // 60)
    for minute, session, transcript, *figures, hashed in db.execute(_READINGS, minutes):
        account = _folder_of(transcript) or hashed or str(claude_folder())
        accounts[session] = account
        latest[account] = SubscriptionUse(*figures).as_of(minute * 60, now)
    found = []
    for account, use in latest.items():
        if use is not None:
            others = frozenset(session for session, its in accounts.items() if its != account)
            found.append(AccountUse(account, use, others))
    return sorted(found, key=_rank, reverse=True)


def _rank(one: AccountUse) -> tuple[bool, float]:
    return one.account == str(claude_folder()), max(one.use.five_hour or 0, one.use.seven_day or 0)


def _folder_of(transcript: str | None) -> str:
    return (transcript or "").rpartition(f"{os.sep}projects{os.sep}")[0]
