"""Each conversation's calls, summed by day and tariff. Reports read these, and not a million calls."""

import sqlite3

from cachepin.ledger.branches import branch_of_a_call
from cachepin.ledger.columns import select
from cachepin.ledger.days import day_of
from cachepin.ledger.tariffs import TARIFF_BUT_THE_DAY, PricedRow
from cachepin.messages.caller import AUXILIARY, COMPACTION
from cachepin.pricing.rates import WEB_SEARCH_USD, Prices
from cachepin.servers.server import Billing
from cachepin.usage.totals import Totals

CONVERSATION = "session = :session AND agent = :agent"
IS_A_FINISHED_COMPACTION = f"request_class IS '{COMPACTION}' AND status < 300 AND NOT unfinished AND output IS NOT NULL"
_IS_NO_STEP = f"(refresh OR request_class IS '{AUXILIARY}' OR request_class IS '{COMPACTION}')"
_BRANCH = branch_of_a_call(f"EXISTS (SELECT 1 FROM calls WHERE {CONVERSATION} AND branch != '')")
_DAY_IN_THIS_TIME_ZONE = "date(CAST(started AS INTEGER), 'unixepoch', 'localtime')"


class Sum(PricedRow, gc=False):
    session: str
    agent: str
    source: str | None
    first: float
    last: float
    input: int | None
    read: int | None
    creation: int | None
    creation_1h: int
    output: int | None
    web_searches: int
    measured: int
    branch: str = ""
    requests: int = 0
    failed: int = 0
    unreported: int = 0
    """Answered without a count of cache reads."""
    uncounted: int = 0
    """Answered without a count of input."""
    unfinished: int = 0
    transcript_only: int = 0
    extras: int = 0
    """Other models' work within requests."""
    refresh: int = 0
    """Whether these calls are refreshes."""
    avoided: int = 0
    kept_warm: int = 0
    kept_warm_1h: int = 0
    unlisted: int = 0
    """Whether this is no calls' sum, but a part of what the client's own total shows beyond them."""
    reconciled: int = 0
    """For such a part, the requests beside it that only a transcript holds."""
    compacting: int = 0
    """Whether these calls asked for a summary."""
    compactions: int = 0
    side_requests: int = 0
    """Those with a count of input that are no step of the conversation."""

    def totals(self, prices: Prices) -> Totals:
        tariff = self.tariff
        totals = Totals(
            requests=self.requests,
            failed_requests=self.failed,
            unreported_requests=self.unreported,
            unpriced_requests=self.requests + self.extras,
            local_requests=self.requests if prices.billing(tariff) is Billing.FREE else 0,
            transcript_only_requests=self.transcript_only,
            unreconciled_requests=self.transcript_only - self.reconciled,
            unfinished_requests=self.unfinished,
            input_tokens=self.input,
            cache_read_tokens=self.read,
            cache_creation_tokens=self.creation,
            output_tokens=self.output,
            measured_prompt_tokens=self.measured,
            web_searches=self.web_searches,
            refreshes=self.requests if self.refresh else 0,
            avoided_rebuilds=self.avoided,
            compactions=self.compactions,
        )
        has_counts = self.unlisted or self.requests + self.extras > self.uncounted
        rates = prices.rates(tariff) if has_counts else None
        if rates is None:
            return totals
        creation = self.creation or 0
        totals.unpriced_requests = self.uncounted
        totals.input_usd = rates.cost(uncached=self.input or 0)
        totals.read_usd = rates.cost(read=self.read or 0)
        totals.write_usd = rates.cost(creation=creation, creation_1h=self.creation_1h)
        totals.output_usd = rates.cost(output=self.output or 0)
        totals.other_usd = self.web_searches * WEB_SEARCH_USD if tariff.by_claude else 0
        totals.cost_usd = totals.input_usd + totals.read_usd + totals.write_usd + totals.output_usd + totals.other_usd
        totals.refresh_usd = totals.cost_usd if self.refresh else 0
        totals.compaction_usd = totals.cost_usd if self.compacting else None
        totals.priced_steps = max(0, self.requests - self.uncounted - self.side_requests)
        totals.unlisted_usd = totals.cost_usd if self.unlisted else 0
        totals.avoided_usd = rates.lost(self.kept_warm, self.kept_warm, self.kept_warm_1h)
        if self.read is not None:
            # With no cache there would be no refreshes at all.
            totals.saved_usd = -totals.cost_usd if self.refresh else rates.saved(self.read, creation, self.creation_1h)
            totals.lost_usd = 0
        return totals


def _summing(condition: str, day: str = "day") -> str:
    return f"""SELECT session, agent, source, {day} AS day, {TARIFF_BUT_THE_DAY}, refresh,
        {_BRANCH} AS branch,
        request_class IS '{COMPACTION}' AS compacting,
        sum({IS_A_FINISHED_COMPACTION}) AS compactions,
        sum(status < 300 AND NOT extra AND (input NOT NULL OR in_total) AND {_IS_NO_STEP}) AS side_requests,
        sum(kept_warm > 0) AS avoided,
        sum(kept_warm) AS kept_warm,
        sum(kept_warm_1h) AS kept_warm_1h,
        min(started) AS first,
        max(started) AS last,
        sum(status < 300 AND NOT extra) AS requests,
        sum(extra) AS extras,
        sum(web_searches) AS web_searches,
        sum(status >= 300) AS failed,
        sum(status < 300 AND NOT extra AND read IS NULL AND NOT in_total) AS unreported,
        sum(status < 300 AND input IS NULL AND NOT in_total) AS uncounted,
        sum(status < 300 AND NOT extra AND unfinished AND NOT in_total) AS unfinished,
        0 AS unlisted,
        0 AS reconciled,
        sum(NOT on_wire AND NOT by_companion AND NOT extra) AS transcript_only,
        sum(input) AS input,
        sum(read) AS read,
        sum(creation) AS creation,
        sum(creation_1h) AS creation_1h,
        sum(output) AS output,
        ifnull(sum(read + ifnull(creation, 0) + ifnull(input, 0)), 0) AS measured
    FROM calls WHERE {CONVERSATION} AND {condition}
    GROUP BY model, {day}, half_hour, tier, fast, us_only, server, kind, stated, refresh, source, unbilled,
        named_server, request_class IS '{COMPACTION}', {_BRANCH}"""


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
    changed = {**conversation, "start": start}
    db.execute(f"DELETE FROM sums WHERE {CONVERSATION} AND last >= :start AND NOT unlisted", changed)
    db.execute(_SUM_UP, changed)


def read_sums(db: sqlite3.Connection, since: float, until: float, session: str | None) -> list[Sum]:
    """Whole days come from the stored sums. Those that a bound or a new time zone cuts through are summed anew."""
    period = {"since": since, "until": until, "session": session}
    of_session = "" if session is None else "AND session = :session"
    stored = list(select(db, Sum, f"SELECT * FROM sums WHERE last >= :since AND first < :until {of_session}", period))
    cut = set()
    for one in stored:
        if one.unlisted:
            one.day = day_of(one.first)
        elif one.first < since or one.last >= until or not day_of(one.first) == day_of(one.last) == one.day:
            cut.add((one.session, one.agent))
    sums = [one for one in stored if one.unlisted or (one.session, one.agent) not in cut]
    within = _summing("started >= :since AND started < :until", _DAY_IN_THIS_TIME_ZONE)
    for cut_session, agent in cut:
        sums += select(db, Sum, within, {**period, "session": cut_session, "agent": agent})
    return sums
