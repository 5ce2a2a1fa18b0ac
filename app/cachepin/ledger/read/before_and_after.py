"""The sessions on either side of a fix."""

from cachepin.ledger.read.reader import LedgerReader
from cachepin.savings.history import DAYS
from cachepin.usage.before_and_after import BeforeAndAfter
from cachepin.usage.change import SessionCost, change_between
from cachepin.usage.report import Report


def read_before_and_after(ledger: LedgerReader, fixed_at: float) -> BeforeAndAfter:
    before = ledger.report(fixed_at - DAYS * 86400, fixed_at)
    after = ledger.report(fixed_at)
    return BeforeAndAfter(fixed_at, before.totals, after.totals, change_between(_costs(before), _costs(after)))


def _costs(report: Report) -> list[SessionCost]:
    return [SessionCost(one.totals.cost_usd or 0, one.totals.priced_steps) for one in report.sessions]
