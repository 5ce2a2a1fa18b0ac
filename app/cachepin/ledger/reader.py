"""Every question that is asked of the ledger."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cachepin.analysis.report import AgentReport, Report, build_report
from cachepin.analysis.totals import Totals
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger import schema
from cachepin.messages.caller import MAIN


class CallPoint(NamedTuple):
    """One bar of the chart."""

    agent: str
    started: float
    input: int | None
    read: int | None
    creation: int | None


@contextmanager
def read_ledger(home: Home) -> Iterator["LedgerReader"]:
    """One consistent view. A ledger that does not exist yet reads as empty."""
    db = sqlite3.connect(":memory:")
    try:
        if home.ledger.exists():
            db.close()
            db = sqlite3.connect(f"{home.ledger.as_uri()}?mode=ro", uri=True, isolation_level=None)
        if schema.version_of(db, home.ledger) < schema.VERSION:
            db.close()
            db = sqlite3.connect(":memory:", isolation_level=None)
            schema.migrate(db, 0)
        db.execute("BEGIN")
        yield LedgerReader(db)
    except sqlite3.Error as error:
        raise CachepinError(f"The ledger {home.ledger} cannot be read: {error}.") from None
    finally:
        db.close()


class LedgerReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def report(self, since: float = 0) -> Report:
        rows = self._db.execute(
            """SELECT session, agent, name, parent, min(started), max(started),
                sum(status < 300), sum(status >= 300), sum(status < 300 AND read IS NULL), sum(status < 300),
                sum(input), sum(read), sum(creation), sum(output),
                ifnull(sum(read + ifnull(creation, 0) + ifnull(input, 0)), 0)
            FROM calls LEFT JOIN agents USING (session, agent) WHERE started >= ? GROUP BY session, agent""",
            (since,),
        )
        return build_report(
            (session, None, AgentReport(agent, MAIN if agent == MAIN else name, parent, Totals(*sums), first, last))
            for session, agent, name, parent, first, last, *sums in rows
        )

    def calls(self, session: str, agent: str | None = None) -> list[CallPoint]:
        rows = self._db.execute(
            """SELECT agent, started, input, read, creation FROM calls
            WHERE session = ?1 AND agent = ifnull(?2, agent) AND status < 300 ORDER BY started""",
            (session, agent),
        )
        return list(map(CallPoint._make, rows))
