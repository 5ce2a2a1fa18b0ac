"""The days that a report is of, and those of them that each source covers."""

import time
from collections import defaultdict
from datetime import date

from cachepin.ledger.coverage import Stretch, covered_by
from cachepin.ledger.read.reader import LedgerReader
from cachepin.usage.coverage import Coverage, Days, joined
from cachepin.usage.groups import Grouping
from cachepin.usage.report import Report

_EARLIEST = 2 * 86400
"""Windows knows no local time before 1970."""


def days_of(report: Report, since: float, until: float) -> Days:
    """A period without a start goes from the first day of use to the last."""
    days = {date.fromisoformat(day) for day in {one.day for one in report.slices}}
    if since > 0 and since < min(until, time.time()):
        days |= {_day_of(since), _day_of(min(until - 1, time.time()))}
    return Days(min(days, default=date.today()), max(days, default=date.today()))


def read_coverage(ledger: LedgerReader, report: Report, period: Days) -> list[Coverage]:
    """Of each source with any call in the chosen sessions, also where none falls into the period."""
    stretches: dict[str, list[Stretch]] = defaultdict(list)
    for (source,) in ledger.db.execute("SELECT DISTINCT source FROM sums").fetchall():
        stretches[ledger.sources[source].label] += covered_by(ledger.db, source)
    used = {(Grouping.SOURCE.key_of(one), one.day) for one in report.slices}

    found = []
    for label, ones in sorted(stretches.items()):
        covered = joined(map(_days_in, ones), period)
        wholly = joined([_days_in(one) for one in ones if not one.is_partial], period)
        found.append(Coverage(label, period, covered, covered != wholly, sum(source == label for source, _ in used)))
    return found


def gaps(coverage: list[Coverage]) -> list[str]:
    """Where there are sources to compare."""
    return [one.sentence for one in coverage if one.has_a_gap] if len(coverage) > 1 else []


def _days_in(stretch: Stretch) -> Days:
    return Days(_day_of(stretch.since), _day_of(stretch.until - 1e-3))


def _day_of(moment: float) -> date:
    return date.fromtimestamp(max(moment, _EARLIEST))
