"""The limits that apply to the user now, each with the sessions that count against it."""

import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cachepin.config.configuration import Configuration
from cachepin.ledger.plan_use import AccountUse, read_account_uses
from cachepin.ledger.read.reader import LedgerReader
from cachepin.servers.server import Billing
from cachepin.usage.groups import folder_name
from cachepin.usage.limits import Limit, Taker, takers
from cachepin.usage.report import SessionReport

_FIVE_HOURS = 5 * 3600
_WEEK = 7 * 86400


class LimitUse(NamedTuple):
    limit: Limit
    takers: list[Taker]


def plan_limits(ledger: LedgerReader) -> Iterator[Limit]:
    return (limit for limit, _ in _limits_of_each_account(ledger))


def _limits_of_each_account(ledger: LedgerReader) -> Iterator[tuple[Limit, AccountUse]]:
    now = time.time()
    accounts = read_account_uses(ledger.db)
    for one in accounts:
        use = one.use
        whose = f" of {folder_name(one.account)}" if len(accounts) > 1 else ""
        if use.five_hour is not None:
            yield Limit(f"5-hour limit{whose}", use.five_hour, now, _FIVE_HOURS, use.five_hour_reset), one
        if use.seven_day is not None:
            yield Limit(f"Weekly limit{whose}", use.seven_day, now, _WEEK, use.seven_day_reset), one


def read_limits(ledger: LedgerReader, options: Configuration) -> list[LimitUse]:
    found = []
    for limit, account in _limits_of_each_account(ledger):
        sessions = _sessions_since(ledger, limit.start, but_not=Billing.BY_THE_TOKEN)
        own_sessions = [session for session in sessions if session.id not in account.others_sessions]
        found.append(LimitUse(limit, takers(limit, own_sessions)))
    return [*found, *budgets(ledger, options)]


def budgets(ledger: LedgerReader, options: Configuration) -> Iterator[LimitUse]:
    today = date.today()
    month = today.replace(day=1)
    next_month = (month + timedelta(days=31)).replace(day=1)
    if options.daily_budget_usd:
        yield _budget(ledger, "Daily budget", options.daily_budget_usd, today, today + timedelta(days=1))
    if options.monthly_budget_usd:
        yield _budget(ledger, "Monthly budget", options.monthly_budget_usd, month, next_month)


def _budget(ledger: LedgerReader, name: str, usd: float, first_day: date, day_after: date) -> LimitUse:
    start = datetime.fromisoformat(str(first_day)).timestamp()
    end = datetime.fromisoformat(str(day_after)).timestamp()
    sessions = _sessions_since(ledger, start, but_not=Billing.BY_SUBSCRIPTION)
    spent = sum(session.totals.cost_usd or 0 for session in sessions)
    limit = Limit(name, spent / usd, time.time(), end - start, end, usd)
    return LimitUse(limit, takers(limit, sessions))


def _sessions_since(ledger: LedgerReader, start: float, *, but_not: Billing) -> list[SessionReport]:
    return [session for session in ledger.report_up_to_now(start).sessions if session.billing is not but_not]
