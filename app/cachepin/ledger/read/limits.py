"""The limits that apply to the user now, each with the sessions that count against it."""

import time
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cachepin.config.configuration import Configuration
from cachepin.ledger.columns import select
from cachepin.ledger.days import the_present
from cachepin.ledger.plan_use import Accounts, read_account_uses, read_windows
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.exchange import PAID_KEY
from cachepin.messages.failures import WindowName
from cachepin.servers.server import Billing
from cachepin.usage.groups import folder_name
from cachepin.usage.limits import Limit, Taker, takers
from cachepin.usage.windows import CallCost, Window, shares_of

_CALLS = f"""SELECT session, started, ifnull(input, 0) AS input, ifnull(read, 0) AS read,
        ifnull(creation, 0) AS creation, creation_1h, ifnull(output, 0) AS output, {TARIFF}
    FROM calls WHERE (session, agent) IN (SELECT session, agent FROM sums WHERE last >= :since AND first <= :until)
    AND started BETWEEN :since AND :until AND status < 300 AND source IS NULL ORDER BY started"""


class LimitUse(NamedTuple):
    limit: Limit
    takers: list[Taker]


class _Call(PricedRow, gc=False):
    session: str
    started: float
    input: int
    read: int
    creation: int
    creation_1h: int
    output: int


class _PlanLimit(NamedTuple):
    limit: Limit
    name: WindowName
    account: str


def limits_now(ledger: LedgerReader, options: Configuration) -> list[Limit]:
    return [*plan_limits(ledger), *(use.limit for use in budgets(ledger, options))]


def plan_limits(ledger: LedgerReader) -> Iterator[Limit]:
    return (one.limit for one in _limits_of_each_account(ledger))


def limits_of_session(ledger: LedgerReader) -> Callable[[str], list[Limit]]:
    """Gives a look-up of the limits that a session counts against. One with an API key has none."""
    limits = list(_limits_of_each_account(ledger))
    accounts = Accounts(ledger.db)

    def of(session: str) -> list[Limit]:
        query = "SELECT 1 FROM sessions WHERE session = ? AND credential = ?"
        if not limits or ledger.db.execute(query, (session, PAID_KEY)).fetchone():
            return []
        return [one.limit for one in limits if one.account == accounts[session]]

    return of


def _limits_of_each_account(ledger: LedgerReader) -> Iterator[_PlanLimit]:
    now = time.time()
    accounts = read_account_uses(ledger.db)
    for account, use in accounts:
        whose = f" of {folder_name(account)}" if len(accounts) > 1 else ""
        for name, used, resets in (
            (WindowName.FIVE_HOUR, use.five_hour, use.five_hour_reset),
            (WindowName.SEVEN_DAY, use.seven_day, use.seven_day_reset),
        ):
            if used is not None:
                yield _PlanLimit(Limit(f"{name.label}{whose}", used, now, name.seconds, resets), name, account)


def read_limits(ledger: LedgerReader, options: Configuration) -> list[LimitUse]:
    windows = read_windows(ledger.db, time.time() - WindowName.SEVEN_DAY.seconds)
    found = []
    for limit, name, account in _limits_of_each_account(ledger):
        latest = next((window for window in windows if (window.name, window.account) == (name, account)), None)
        found.append(LimitUse(limit, window_takers(ledger, latest) if latest else []))
    return [*found, *budgets(ledger, options)]


def window_takers(ledger: LedgerReader, window: Window) -> list[Taker]:
    """An estimate, the largest first."""
    accounts = Accounts(ledger.db)
    until = min(window.resets or the_present(), the_present())
    sessions = [
        session
        for session in ledger.report(window.start, until).sessions
        if session.billing is not Billing.BY_THE_TOKEN and accounts[session.id] == window.account
    ]
    own = {session.id for session in sessions}
    calls = [call for call in _costs_of_claude(ledger, window.start, until) if call.session in own]
    return takers(shares_of(window, calls), sessions)


def _costs_of_claude(ledger: LedgerReader, since: float, until: float) -> Iterator[CallCost]:
    for call in select(ledger.db, _Call, _CALLS, {"since": since, "until": until}):
        tariff = call.tariff
        rates = ledger.prices.rates(tariff) if tariff.by_claude else None
        if rates:
            usd = rates.cost(
                uncached=call.input,
                read=call.read,
                creation=call.creation,
                creation_1h=call.creation_1h,
                output=call.output,
            )
            yield CallCost(call.started, call.session, usd)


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
    sessions = [one for one in ledger.report_up_to_now(start).sessions if one.billing is not Billing.BY_SUBSCRIPTION]
    costs = {session.id: session.totals.cost_usd for session in sessions if session.totals.cost_usd}
    spent = sum(costs.values())
    limit = Limit(name, spent / usd, time.time(), end - start, end, usd)
    return LimitUse(limit, takers({session: cost / spent for session, cost in costs.items()}, sessions))
