"""Each conversation's calls, summed by day and tariff. Reports read these, and not a million calls."""

import sqlite3

from cachepin.analysis.prices import WEB_SEARCH_USD, Prices
from cachepin.analysis.totals import Totals
from cachepin.ledger.columns import select
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.servers.server import Billing

CONVERSATION = "session = :session AND agent = :agent"


class Sum(PricedRow, gc=False):
    session: str
    agent: str
    first: float
    last: float
    requests: int
    failed: int
    unreported: int
    """Answered without a count of cache reads."""
    uncounted: int
    """Answered without a count of input."""
    transcript_only: int
    input: int | None
    read: int | None
    creation: int | None
    creation_1h: int
    output: int | None
    web_searches: int
    extras: int
    """Other models' work within requests."""
    measured: int
    refresh: int
    """Whether these calls are refreshes."""
    avoided: int
    kept_warm: int
    kept_warm_1h: int

    def totals(self, prices: Prices) -> Totals:
        tariff = self.tariff
        totals = Totals(
            requests=self.requests,
            failed_requests=self.failed,
            unreported_requests=self.unreported,
            unpriced_requests=self.requests + self.extras,
            local_requests=self.requests if prices.billing(tariff) is Billing.FREE else 0,
            transcript_only_requests=self.transcript_only,
            input_tokens=self.input,
            cache_read_tokens=self.read,
            cache_creation_tokens=self.creation,
            output_tokens=self.output,
            measured_prompt_tokens=self.measured,
            web_searches=self.web_searches,
            refreshes=self.requests if self.refresh else 0,
            avoided_rebuilds=self.avoided,
        )
        rates = prices.rates(tariff) if self.requests + self.extras > self.uncounted else None
        if rates is None:
            return totals
        creation = self.creation or 0
        totals.unpriced_requests = self.uncounted
        totals.cost_usd = rates.cost(self.input or 0, self.read or 0, creation, self.creation_1h, self.output or 0)
        totals.cost_usd += self.web_searches * WEB_SEARCH_USD if tariff.by_claude else 0
        totals.refresh_usd = totals.cost_usd if self.refresh else 0
        totals.avoided_usd = rates.lost(self.kept_warm, self.kept_warm, self.kept_warm_1h)
        if self.read is not None:
            totals.saved_usd = rates.saved(self.read, creation, self.creation_1h)
            totals.lost_usd = 0
        return totals


def _summing(condition: str) -> str:
    return f"""SELECT session, agent, {TARIFF}, refresh,
        sum(kept_warm > 0) AS avoided,
        sum(kept_warm) AS kept_warm,
        sum(kept_warm_1h) AS kept_warm_1h,
        min(started) AS first,
        max(started) AS last,
        sum(status < 300 AND NOT extra) AS requests,
        sum(extra) AS extras,
        sum(web_searches) AS web_searches,
        sum(status >= 300) AS failed,
        sum(status < 300 AND NOT extra AND read IS NULL) AS unreported,
        sum(status < 300 AND input IS NULL) AS uncounted,
        sum(NOT on_wire AND NOT by_companion AND NOT extra) AS transcript_only,
        sum(input) AS input,
        sum(read) AS read,
        sum(creation) AS creation,
        sum(creation_1h) AS creation_1h,
        sum(output) AS output,
        ifnull(sum(read + ifnull(creation, 0) + ifnull(input, 0)), 0) AS measured
    FROM calls WHERE {CONVERSATION} AND {condition}
    GROUP BY model, day, half_hour, tier, fast, us_only, server, kind, stated, refresh"""


_COLUMNS = ", ".join(Sum.__struct_fields__)
_SUM_UP = f"INSERT INTO sums ({_COLUMNS}) SELECT {_COLUMNS} FROM ({_summing('started >= :start')})"
# Whole days are summed again, from the first one that the changed calls may lie in.
_START_OF_CHANGED_DAYS = f"""SELECT min(:since, ifnull(min(first), :since)) FROM sums WHERE {CONVERSATION}
    AND day >= min(
        date(:since, 'unixepoch', 'localtime'),
        ifnull((SELECT min(day) FROM sums WHERE {CONVERSATION} AND last >= :since), '9')
    )"""


def sum_up(db: sqlite3.Connection, session: str, agent: str, since: float) -> None:
    conversation = {"session": session, "agent": agent}
    (start,) = db.execute(_START_OF_CHANGED_DAYS, {**conversation, "since": since}).fetchone()
    db.execute(f"DELETE FROM sums WHERE {CONVERSATION} AND last >= :start", {**conversation, "start": start})
    db.execute(_SUM_UP, {**conversation, "start": start})


def read_sums(db: sqlite3.Connection, since: float, until: float, session: str | None) -> list[Sum]:
    """Whole days come from the stored sums, and the days that a bound cuts through from their calls."""
    period = {"since": since, "until": until, "session": session}
    of_session = "" if session is None else "AND session = :session"
    stored = list(select(db, Sum, f"SELECT * FROM sums WHERE last >= :since AND first < :until {of_session}", period))
    cut = {(one.session, one.agent, one.day) for one in stored if one.first < since or one.last >= until}
    sums = [one for one in stored if (one.session, one.agent, one.day) not in cut]
    part_of_day = _summing("day = :day AND started >= :since AND started < :until")
    for cut_session, agent, day in cut:
        sums += select(db, Sum, part_of_day, {**period, "session": cut_session, "agent": agent, "day": day})
    return sums
