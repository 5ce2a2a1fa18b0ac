"""What the page says. It goes to others, so it has only what was chosen, and no title or full path unless asked."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from cachepin.ledger.read.coverage import days_of, read_coverage
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.read.receipts import read_compaction_receipts
from cachepin.operations.titles import session_title
from cachepin.pricing import formatting
from cachepin.pricing.formatting import counted, dollars
from cachepin.usage.cost_parts import Measure
from cachepin.usage.coverage import Coverage, Days
from cachepin.usage.groups import NOT_KNOWN, Group, Grouping, folder_name
from cachepin.usage.model_choice import CAVEAT, model_choices
from cachepin.usage.payments import Payment, cost_figures, is_all_list_price, mixed_payments, payments_in_words
from cachepin.usage.report import Report
from cachepin.usage.totals import Totals

_FULL_PATH = re.compile(r"[/\\~]|[A-Za-z]:[/\\]")
_FOR_THE_TERMINAL = re.compile(r" \(see `[^`]*`\)")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    since: float = 0
    until: float = math.inf
    source: str | None = None
    by: Sequence[Grouping] = ()
    sessions: bool = False
    titles: bool = False
    paths: bool = False
    cheaper: bool = False


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int
    """The first so many. The others hold figures."""
    total: list[str] | None = None
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Page:
    subject: str
    period: Days
    figures: dict[str, str]
    measure: Measure
    days: list[Group]
    has_two_colours: bool
    """A subscription's dollars stand beside others in the chart."""
    tables: list[Table]
    saved: list[str]
    pricing: list[str]
    made: date


class _Names:
    def __init__(self, report: Report, *, with_paths: bool) -> None:
        self._with_paths = with_paths
        self.projects: dict[str | None, str] = {}
        seen = Counter[str]()
        for (key,) in (group.keys for group in report.groups(Grouping.PROJECT)):
            name = (key if with_paths else folder_name(key)) or NOT_KNOWN
            seen[name] += 1
            self.projects[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"

    def of(self, by: Grouping, key: str | None) -> str:
        if by is Grouping.PROJECT:
            return self.projects[key]
        is_a_path = key and _FULL_PATH.match(key)  # as a local server may name its model
        return (folder_name(key) if is_a_path and not self._with_paths else key) or NOT_KNOWN


def read_page(ledger: LedgerReader, wanted: Wanted) -> Page:
    """The ledger has been narrowed to the chosen source and projects."""
    report = ledger.report(wanted.since, wanted.until)
    period = days_of(report, wanted.since, wanted.until)
    names = _Names(report, with_paths=wanted.paths)
    projects = list(names.projects.values())

    by = wanted.by or [Grouping.PROJECT if len(projects) > 1 else Grouping.BRANCH]
    tables = [_groups(report, by, names)]
    if Grouping.MODEL not in by:
        tables.append(_groups(report, [Grouping.MODEL], names))
    if wanted.cheaper:
        tables.append(_model_choices(report, names))
    if wanted.sessions or wanted.titles:
        tables.append(_sessions(report, names, with_titles=wanted.titles))
    coverage = read_coverage(ledger, report, period)
    if Grouping.SOURCE in by:
        tables.append(_coverage(coverage))

    about = [", ".join(projects) if ledger.kept is not None and len(projects) <= 3 else "", wanted.source]
    return Page(
        subject=" · ".join(filter(None, about)),
        period=period,
        figures=_figures(report),
        measure=report.measure,
        days=report.groups(Grouping.DAY),
        has_two_colours=report.measure is Measure.DOLLARS and bool(mixed_payments(report.totals)),
        tables=[table for table in tables if table.rows],
        saved=list(_saved(ledger, report.totals, wanted)),
        pricing=list(_pricing(report.totals, coverage)),
        made=date.today(),
    )


def _cost_headers(whole: Totals) -> list[str]:
    single = Payment.SUBSCRIPTION.value if is_all_list_price(whole, subscriber=False) else "Cost"
    return [payment.value for payment in mixed_payments(whole)] or [single]


def _tokens(totals: Totals) -> str:
    return Measure.TOKENS.figure_of(totals)


def _figures(report: Report) -> dict[str, str]:
    totals = report.totals
    if not report.sessions:
        return {"Requests": "0"}
    return {
        **dict(zip(_cost_headers(totals), cost_figures(totals, totals), strict=True)),
        "Sessions": f"{len(report.sessions):,}",
        "Requests": f"{totals.requests:,}",
        "Tokens": _tokens(totals),
    }


def _headers(whole: Totals) -> list[str]:
    return ["Requests", "Tokens", "From the cache", *_cost_headers(whole)]


def _cells(totals: Totals, whole: Totals) -> list[str]:
    return [f"{totals.requests:,}", _tokens(totals), formatting.percent(totals.hit_ratio), *cost_figures(totals, whole)]


def _groups(report: Report, by: Sequence[Grouping], names: _Names) -> Table:
    whole = report.totals
    return Table(
        title=f"By {' and '.join(one.label.lower() for one in by)}",
        headers=[*(one.label for one in by), *_headers(whole)],
        rows=[[*map(names.of, by, group.keys), *_cells(group.totals, whole)] for group in report.groups(*by)],
        text_columns=len(by),
        total=[*("Total", "")[: len(by)], *_cells(whole, whole)],
    )


def _model_choices(report: Report, names: _Names) -> Table:
    rows = []
    for one in model_choices(report.slices):
        words = [names.projects[one.project], one.agent_type or NOT_KNOWN, one.model, one.cheaper_model]
        rows.append([*words, dollars(one.cost_usd), dollars(one.cheaper_usd)])
    headers = ["Project", "Agent type", "Model", "Next cheaper", "As it was", "The same tokens"]
    return Table("On the next cheaper model", headers, rows, text_columns=4, note=CAVEAT)


def _sessions(report: Report, names: _Names, *, with_titles: bool) -> Table:
    projects = {one.session: names.projects[one.project] for one in report.slices}
    rows = []
    for session in reversed(report.sessions):
        title = session_title(session) if with_titles else session.id[:8]
        words = [f"{datetime.fromtimestamp(session.last):%Y-%m-%d}", projects[session.id], title]
        rows.append([*words, *_cells(session.totals, report.totals)])
    return Table("Sessions", ["Last used", "Project", "Session", *_headers(report.totals)], rows, text_columns=3)


def _coverage(coverage: list[Coverage]) -> Table:
    rows = [
        [one.source, one.words, f"{one.days_covered:,} of {one.period.size:,}", f"{one.days_used:,}"]
        for one in coverage
    ]
    note = "Nothing is known of a day that a source does not cover."
    return Table("What each source covers", ["Source", "Covers", "Days", "Days used"], rows, text_columns=2, note=note)


def _saved(ledger: LedgerReader, totals: Totals, wanted: Wanted) -> Iterator[str]:
    if totals.cost_usd and totals.saved_usd is not None:
        verb = "saved" if totals.saved_usd >= 0 else "cost an extra"
        without = dollars(totals.cost_usd + totals.saved_usd)
        yield f"The prompt cache {verb} {dollars(abs(totals.saved_usd))}. Without it, these tokens come to {without}."
    if totals.refreshes:
        yield totals.keep_warm_result
    compactions = [one for one in read_compaction_receipts(ledger, wanted.since) if one.started < wanted.until]
    if any(one.spent_usd is not None for one in compactions):
        saved = dollars(sum(one.saved_usd for one in compactions))
        yield f"{counted(len(compactions), 'compaction')} between turns saved an estimated {saved}, after their cost."
    if totals.rebuilds:
        yield f"{counted(totals.rebuilds, 'rebuild')} of the cache lost {totals.lost_tokens:,} tokens ({totals.lost})."


def _pricing(totals: Totals, coverage: list[Coverage]) -> Iterator[str]:
    yield (
        "Tokens are as the server reported them. Each request is priced in US dollars at the list price for its model, "
        "day, speed and region, or at the sender's own rates where those were set. This is no invoice, "
        "and it knows nothing of discounts or taxes."
    )
    if mixed_payments(totals):
        yield f"The cost has these parts: {payments_in_words(totals)}."
    elif totals.subscription_usd:
        yield "This use was covered by a subscription. Its dollars are list prices, and were not billed."
    elif Payment.NOT_KNOWN.amount(totals):
        unknown = Payment.NOT_KNOWN.figure(totals)
        yield f"For {unknown}, it is not known whether it was billed, or covered by a subscription."
    yield from (_FOR_THE_TERMINAL.sub("", caveat) for caveat in totals.caveats)
    if gaps := sum(one.days_covered < one.period.size for one in coverage):
        yield f"The history of {counted(gaps, 'source')} covers only a part of this period."
    yield "Days are in the sender's time zone."
