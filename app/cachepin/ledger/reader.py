"""Opens the ledger for reading, and answers what reports and charts ask of it."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cachepin.analysis.causes import Cause
from cachepin.analysis.prices import PriceOf, Tariff
from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.report import AgentReport, Report, SessionReport, build_report
from cachepin.analysis.totals import Totals
from cachepin.config.paths import Home
from cachepin.config.price_list import PriceList
from cachepin.errors import CachepinError
from cachepin.ledger import schema
from cachepin.ledger.derive import SUMS, TARIFF
from cachepin.ledger.store import day_of
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import PlanUse

FOREVER = float("inf")


class CallPoint(NamedTuple):
    """One bar of the chart."""

    id: int
    agent: str
    started: float
    model: str
    input: int | None
    read: int | None
    creation: int | None
    output: int | None
    reusable: int | None
    """An estimate, where the server reports no cache use."""
    first_token: float | None


class Source(NamedTuple):
    """Where a call's request may be found again."""

    message_id: str | None
    started: float
    agent: str
    transcript: str | None


@contextmanager
def read_ledger(home: Home, *, priced: bool = True) -> Iterator["LedgerReader"]:
    """One consistent view. A ledger that does not exist yet reads as empty."""
    db = sqlite3.connect(":memory:")
    try:
        if home.ledger.exists():
            db.close()
            db = sqlite3.connect(f"{home.ledger.as_uri()}?mode=ro", uri=True, isolation_level=None)
        version = schema.version_of(db, home.ledger)
        if version < schema.VERSION:  # only a writer migrates the file, so a copy in memory stands in
            stored, db = db, sqlite3.connect(":memory:", isolation_level=None)
            stored.backup(db)
            stored.close()
            schema.migrate(db, version)
        db.execute("BEGIN")
        if priced:
            with PriceList(home) as prices:
                yield LedgerReader(db, prices)
        else:
            yield LedgerReader(db, lambda tariff: None)
    except sqlite3.Error as error:
        if schema.is_damage(error):
            home.damage_marker.touch()
            raise CachepinError(f"The ledger {home.ledger} is damaged. Try again, and it is set aside.") from None
        raise CachepinError(f"The ledger {home.ledger} cannot be read: {error}.") from None
    finally:
        db.close()


def _of(session: str | None, table: str = "") -> str:
    return "?3 IS NULL" if session is None else f"{table}session = ?3"


class LedgerReader:
    def __init__(self, db: sqlite3.Connection, price_of: PriceOf) -> None:
        self.db = db
        self.price_of = price_of

    def report(self, since: float = 0, until: float = FOREVER, *, session: str | None = None) -> Report:
        agents: dict[tuple[str, str], AgentReport] = {}
        days: dict[str, Totals] = defaultdict(Totals)
        for row in self._sums(since, until, session):
            key, (first, last), totals = row[:2], row[10:12], self._totals(Tariff._make(row[2:10]), row[12:])
            if agent := agents.get(key):
                agent.totals, agent.first, agent.last = (
                    agent.totals + totals,
                    min(agent.first, first),
                    max(agent.last, last),
                )
            else:
                agents[key] = AgentReport(key[1], None, None, totals, first, last)
            days[row[3]] += totals
        rebuilds = self.rebuilds(since, until, session=session, losses_only=True)
        rebuilds = [
            rebuild for rebuild in rebuilds if (rebuild.session, rebuild.agent) in agents
        ]  # one may be about to be derived again
        for rebuild in rebuilds:
            for sums in (agents[rebuild.session, rebuild.agent].totals, days[day_of(rebuild.started)]):
                sums.add_loss(rebuild.lost_tokens, rebuild.lost_usd, rebuild.lost_seconds)
        report = build_report(((key[0], agent) for key, agent in agents.items()), dict(days), rebuilds)
        for found in report.sessions:
            self._name(found)
        return report

    def _name(self, session: SessionReport) -> None:
        facts = self.db.execute("SELECT project, transcript FROM sessions WHERE session = ?", (session.id,))
        session.project, session.transcript = facts.fetchone() or (None, None)
        named = self.db.execute("SELECT agent, name, parent FROM agents WHERE session = ?", (session.id,))
        names = {agent: (name, parent or MAIN) for agent, name, parent in named} | {MAIN: (MAIN, None)}
        for agent in session.agents:
            agent.name, agent.parent = names.get(agent.id, (None, MAIN))

    def _sums(self, since: float, until: float, session: str | None) -> list[Any]:
        """Whole days come from the stored sums, and the conversations that a bound cuts through from their calls."""
        touched = self.db.execute(
            f"SELECT * FROM sums WHERE last >= ?1 AND first < ?2 AND {_of(session)}", (since, until, session)
        ).fetchall()
        cut = {(*row[:2], row[3]) for row in touched if row[10] < since or row[11] >= until}
        rows = [row for row in touched if (*row[:2], row[3]) not in cut]
        part = SUMS.format("session = ? AND agent = ? AND day = ? AND started >= ? AND started < ?")
        return rows + [row for key in cut for row in self.db.execute(part, (*key, since, until))]

    def _totals(self, tariff: Tariff, sums: Sequence[Any]) -> Totals:
        requests, failed, unreported, uncounted, unseen, uncached, read, creation, hour, output, measured = sums
        rates = self.price_of(tariff) if requests > uncounted else None
        return Totals(
            requests=requests,
            failed_requests=failed,
            unreported_requests=unreported,
            unpriced_requests=uncounted if rates else requests,
            local_requests=requests if tariff.local else 0,
            transcript_only_requests=unseen,
            input_tokens=uncached,
            cache_read_tokens=read,
            cache_creation_tokens=creation,
            output_tokens=output,
            measured_prompt_tokens=measured,
            cost_usd=rates.cost(uncached or 0, read or 0, creation or 0, hour, output or 0) if rates else None,
            saved_usd=rates.saved(read, creation or 0, hour) if rates and read is not None else None,
            lost_usd=0 if rates and read is not None else None,
        )

    def rebuilds(
        self, since: float = 0, until: float = FOREVER, *, session: str | None = None, losses_only: bool = False
    ) -> list[Rebuild]:
        rows = self.db.execute(
            f"""SELECT id, r.session, r.agent, name, r.started, cause, location, what, certain, estimated, lost_tokens,
                creation, creation_1h, first_token * lost_tokens / (prompt - read), {TARIFF}
            FROM rebuilds AS r CROSS JOIN calls USING (id)
            LEFT JOIN agents ON (agents.session, agents.agent) = (r.session, r.agent)
            WHERE r.started >= ?1 AND r.started < ?2 AND {_of(session, "r.")}
            AND lost_tokens >= ?4 ORDER BY r.started""",
            (since, until, session, losses_only),
        )
        return list(map(self._rebuild, rows))

    def _rebuild(self, row: Any) -> Rebuild:
        certain, estimated, lost, creation, hour, seconds = row[8:14]
        rates = self.price_of(tariff := Tariff._make(row[14:]))
        usd = rates.lost(lost, creation or 0, hour) if rates else None
        return Rebuild(
            *row[:5],
            Cause(row[5]),
            *row[6:8],
            bool(certain),
            bool(estimated),
            lost,
            usd,
            seconds if tariff.local else None,
        )  # type: ignore[call-arg]

    def calls(self, session: str) -> list[CallPoint]:
        columns = ", ".join(CallPoint._fields)
        rows = self.db.execute(f"SELECT {columns} FROM calls WHERE session = ? AND status < 300", (session,))
        return sorted(map(CallPoint._make, rows), key=lambda call: call.started)

    def compared(self, rebuild_id: int) -> tuple[str, Source, Source] | None:
        """A rebuild's location, and the earlier and the later call."""
        rebuild = self.db.execute("SELECT location, base, id FROM rebuilds WHERE id = ?", (rebuild_id,)).fetchone()
        if rebuild is None or None in rebuild:
            return None
        query = (
            "SELECT message_id, started, agent, transcript FROM calls LEFT JOIN sessions USING (session) WHERE id = ?"
        )
        earlier, later = (Source._make(self.db.execute(query, (call,)).fetchone()) for call in rebuild[1:])
        return rebuild[0], earlier, later

    def plan_use(self) -> PlanUse | None:
        """The latest that the proxy saw, less any window that has been reset since."""
        row = self.db.execute("SELECT * FROM plan_use ORDER BY minute DESC LIMIT 1").fetchone()
        return PlanUse(*row[1:]).as_of(row[0] * 60, time.time()) if row else None

    def damaged_files(self) -> dict[Path, int]:
        return {Path(path): count for path, count in self.db.execute("SELECT path, damaged FROM files WHERE damaged")}
