"""All that the dashboard shows about a period, read in one go."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cachepin.claude_code.settings.undo_record import load_record
from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.desktop.dashboard.period import Span
from cachepin.desktop.dashboard.query import Filter, Query, focused, select_sessions
from cachepin.ledger.plan_use import read_windows
from cachepin.ledger.read.any_source import latest_session_of_any_source
from cachepin.ledger.read.before_and_after import read_before_and_after
from cachepin.ledger.read.coverage import days_of, gaps, read_coverage
from cachepin.ledger.read.limits import LimitUse, read_limits, window_takers
from cachepin.ledger.read.live import is_subscriber, live_caches
from cachepin.ledger.read.reader import LedgerReader, read_ledger
from cachepin.operations.receipts import all_receipts
from cachepin.operations.titles import session_title
from cachepin.savings.receipts import Receipt
from cachepin.servers.server import Billing
from cachepin.usage.before_and_after import BeforeAndAfter
from cachepin.usage.cost_parts import Measure
from cachepin.usage.coverage import Days
from cachepin.usage.groups import Group, Grouping, project_names
from cachepin.usage.health import LiveCache
from cachepin.usage.limits import Taker
from cachepin.usage.payments import is_all_list_price, mixed_payments
from cachepin.usage.rebuilds import CauseTotals, totals_by_cause
from cachepin.usage.report import Report, SessionReport, build_report
from cachepin.usage.totals import Totals
from cachepin.usage.windows import Window

MOST_SESSIONS = 200
"""A longer list would be slow to fill, since each title is read from a file."""
_MOST_REACHED_LIMITS = 3


@dataclass(frozen=True)
class ListedSession:
    report: SessionReport
    title: str
    figure: str
    """Its cost, or its share of what the list is focused on."""


@dataclass(frozen=True)
class ShownLimit:
    use: LimitUse
    largest_title: str
    """Of the session that took most of it."""


@dataclass(frozen=True)
class ReachedLimit:
    window: Window
    takers: list[Taker]
    largest_title: str


@dataclass(frozen=True)
class Summary:
    query: Query
    report: Report
    before: Totals | None
    """Of the period before."""
    days: Days
    """Those that the period covers, with or without requests."""
    gaps: list[str]
    """What sources do not cover of them."""
    groups: list[Group]
    """As the query groups them."""
    by_day: list[Group]
    causes: list[CauseTotals]
    """The costliest comes first."""
    listed: list[ListedSession]
    """The first of the sessions that match the query."""
    matching: int
    """How many match in all."""
    chosen: frozenset[str]
    """Their ids."""
    caches: dict[tuple[str, str], LiveCache]
    """By session and agent."""
    limits: list[ShownLimit]
    reached: list[ReachedLimit]
    """The latest of the period."""
    subscriber: bool
    sources: list[str]
    projects: dict[str | None, str]
    """The name of each in the ledger, by its key."""
    before_and_after: BeforeAndAfter | None
    receipts: list[Receipt]
    """Of all this installation's history. None are shown for one source or project alone."""
    damaged_lines: int
    has_history: bool

    @property
    def chosen_report(self) -> Report:
        """Of the sessions that match, and of those only the part that is in focus."""
        focus = self.query.focus
        report = self.report.within(focus.by, focus.keys) if focus.by else self.report
        return build_report([one for one in report.slices if one.session in self.chosen], report.names)

    @property
    def is_narrowed(self) -> bool:
        """By more than its period."""
        query = self.query
        return (
            bool(query.source or query.project or query.focus.label or query.search.strip())
            or query.only is not Filter.ALL
        )

    @property
    def pays_per_token(self) -> bool:
        """As far as the latest session shows."""
        sessions = self.report.sessions
        return bool(sessions) and sessions[0].billing is Billing.BY_THE_TOKEN and not self.subscriber

    @property
    def measured(self) -> str:
        if self.report.measure is Measure.TOKENS:
            return "Tokens"
        return "Cost" if self.is_spending else "List price"

    @property
    def is_spending(self) -> bool:
        """Whether the dollars can be read as a bill."""
        totals = self.report.totals
        is_covered = mixed_payments(totals) or is_all_list_price(totals, subscriber=self.subscriber)
        return self.report.measure is Measure.DOLLARS and not is_covered


@contextmanager
def _ledger_for(home: Home, query: Query) -> Iterator[LedgerReader]:
    with read_ledger(home) as ledger:
        source = query.source if query.source in _source_labels(ledger) else None  # it may have been renamed since
        ledger.narrow(source, [key for key in ledger.projects.keys if key == query.project])
        yield ledger


def _source_labels(ledger: LedgerReader) -> list[str]:
    return list(dict.fromkeys(row.label for row in ledger.sources.values()))


def _largest_title(takers: list[Taker]) -> str:
    return session_title(takers[0].session) if takers else ""


def _reached_limits(ledger: LedgerReader, span: Span) -> list[ReachedLimit]:
    windows = [one for one in read_windows(ledger.db, span.since) if one.reached_at and one.reached_at < span.until]
    found = []
    for window in windows[:_MOST_REACHED_LIMITS]:
        takers = window_takers(ledger, window)
        found.append(ReachedLimit(window, takers, _largest_title(takers)))
    return found


def load_summary(home: Home, query: Query) -> Summary:
    fixed_at = load_record(home).fixed_at
    span = Span.of(query.period, query.chosen_days)
    with _ledger_for(home, query) as ledger:
        report = ledger.report(span.since, span.until)
        days = days_of(report, span.since, span.until)
        limits = read_limits(ledger, configuration_or_defaults(home))
        caches = live_caches(ledger)
        sessions = select_sessions(focused(report, limits, query.focus), query, {cache.session for cache in caches})
        return Summary(
            query=query,
            report=report,
            before=ledger.report(*span.before).totals if span.before else None,
            days=days,
            gaps=gaps(read_coverage(ledger, report, days)) if len(ledger.sources) > 1 else [],
            groups=report.groups(*query.by),
            by_day=report.groups(Grouping.DAY),
            causes=totals_by_cause(report.rebuilds),
            listed=[
                ListedSession(one.report, session_title(one.report), one.figure) for one in sessions[:MOST_SESSIONS]
            ],
            matching=len(sessions),
            chosen=frozenset(one.report.id for one in sessions),
            caches={(cache.session, cache.agent): cache for cache in caches},
            limits=[ShownLimit(use, _largest_title(use.takers)) for use in limits],
            reached=_reached_limits(ledger, span),
            subscriber=is_subscriber(ledger),
            sources=_source_labels(ledger),
            projects=project_names(ledger.projects.keys),
            before_and_after=read_before_and_after(ledger, fixed_at) if fixed_at else None,
            receipts=[] if query.source or query.project else all_receipts(home, ledger),
            damaged_lines=sum(ledger.damaged_files().values()),
            has_history=latest_session_of_any_source(ledger) is not None,
        )
