"""Opens the ledger for reading, and answers what reports and charts ask of it."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec

from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.config.stores.price_list import NoPrices, PriceList
from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.errors import CachepinError
from cachepin.ledger import schema
from cachepin.ledger.branches import branch_of_a_call
from cachepin.ledger.columns import select
from cachepin.ledger.days import day_of, the_present
from cachepin.ledger.derive.sums import read_sums
from cachepin.ledger.journal import connect_for_reading
from cachepin.ledger.logins import Logins
from cachepin.ledger.plan_use import read_account_uses
from cachepin.ledger.projects import Projects
from cachepin.ledger.read.compactions import read_unseen_compactions
from cachepin.ledger.read.slices import Slicer, read_names
from cachepin.ledger.sources import SourceRow, read_sources, sources_called
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.exchange import SubscriptionUse
from cachepin.pricing.rates import HALF_HOUR, Paid, Prices, Rates
from cachepin.servers.server import Billing
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.report import Report, build_report

FOREVER = float("inf")


class CallPoint(msgspec.Struct, frozen=True, gc=False):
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
    refresh: bool


class Source(msgspec.Struct, frozen=True):
    """Where a call's request may be found again."""

    message_id: str | None
    started: float
    agent: str
    transcript: str | None


class Comparison(msgspec.Struct, frozen=True):
    """The two requests of a rebuild, and where they part."""

    location: str
    earlier: Source
    later: Source


class _RebuildRow(PricedRow, gc=False):
    id: int
    session: str
    agent: str
    agent_name: str | None
    started: float
    cause: str
    location: str | None
    what: str
    evidence: str
    detail: str | None
    client: str | None
    source: str | None
    branch: str
    certain: int
    estimated: int
    lost_tokens: int
    creation: int | None
    creation_1h: int
    lost_seconds: float | None


@contextmanager
def read_ledger(home: Home, *, priced: bool = True, prices: Prices | None = None) -> Iterator["LedgerReader"]:
    """One consistent view. A ledger that does not exist yet reads as empty."""
    try:
        with ExitStack() as stack:
            db = stack.enter_context(closing(_connect(home.ledger)))
            db.execute("BEGIN")
            if prices is None:
                prices = stack.enter_context(PriceList(home)) if priced else NoPrices()
            yield LedgerReader(db, prices, configuration_or_defaults(home).source_name)
    except sqlite3.Error as error:
        if schema.is_damage(error):
            with suppress(OSError):
                home.damage_marker.touch()
            advice = "Try again: all that can be read is then carried into a new one."
            raise CachepinError(f"The ledger {home.ledger} is damaged. {advice}") from None
        raise CachepinError(f"The ledger {home.ledger} cannot be read: {error}.") from None


def _connect(path: Path) -> sqlite3.Connection:
    """Only a writer migrates the file. Until one has, a migrated copy in memory stands in."""
    with ExitStack() as stack:
        stored = stack.enter_context(closing(connect_for_reading(path)))
        if schema.version_of(stored, path) == schema.VERSION:
            stack.pop_all()
            return stored
        copy = sqlite3.connect(":memory:", isolation_level=None)
        stored.backup(copy)
    schema.migrate(copy, path)
    return copy


class LedgerReader:
    def __init__(self, db: sqlite3.Connection, prices: Prices, source_name: str = "") -> None:
        self.db = db
        self.prices = prices
        self.logins = Logins(db)
        self.kept: set[str] | None = None
        """The sessions that it keeps to."""
        self._source_name = source_name

    @cached_property
    def sources(self) -> dict[str | None, SourceRow]:
        return read_sources(self.db, self._source_name)

    @cached_property
    def projects(self) -> Projects:
        return Projects(self.db)

    def report(self, since: float = 0, until: float = FOREVER, *, session: str | None = None) -> Report:
        sums = read_sums(self.db, since, until, session)
        sums += read_unseen_compactions(self.db, since, until, session)
        rebuilds = self.rebuilds(since, until, session=session, losses_only=True)
        names = read_names(self.db, {one.session for one in sums})
        slicer = Slicer(names, self.sources, self.projects, self.logins, self.prices)
        return build_report(slicer.slice_up(sums, rebuilds), names)

    def cost(self, since: float, until: float) -> float:
        return sum(one.totals(self.prices).cost_usd or 0 for one in read_sums(self.db, since, until, None))

    def report_up_to_now(self, since: float) -> Report:
        return self.report(since, the_present())

    def keep_to(self, sessions: Iterable[str]) -> None:
        """From here on, all that is asked about a period covers only these sessions, of those that it covered."""
        if self.kept is None:
            self.db.execute("CREATE TEMP TABLE kept (session TEXT PRIMARY KEY)")
            for table in ("sums", "rebuilds", "compactions"):  # SQLite looks a name up among the temporary ones first
                self.db.execute(f"CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE +session IN kept")
        self.kept = set(sessions) if self.kept is None else self.kept.intersection(sessions)
        self.db.execute("DELETE FROM kept")
        self.db.executemany("INSERT INTO kept VALUES (?)", [(session,) for session in self.kept])

    def narrow(self, source: str | None, projects: Sequence[str]) -> None:
        """By the names that the user has given, if any. Raises CachepinError."""
        if source:
            query = "SELECT DISTINCT session FROM sums WHERE source IS ?"
            sources = sources_called(source, self.sources)
            self.keep_to({session for one in sources for (session,) in self.db.execute(query, (one,))})
        if projects:
            self.keep_to(self.projects.sessions_of(projects))

    def rebuilds(
        self, since: float = 0, until: float = FOREVER, *, session: str | None = None, losses_only: bool = False
    ) -> list[Rebuild]:
        of_session = "" if session is None else "AND rebuilds.session = :session"
        query = f"""SELECT id, rebuilds.session, rebuilds.agent, rebuilds.started, name AS agent_name,
                cause, location, what, evidence, detail, client, source, {branch_of_a_call()} AS branch,
                certain, estimated, lost_tokens, creation, creation_1h, {TARIFF},
                first_token * lost_tokens / (prompt - ifnull(read, 0)) AS lost_seconds
            FROM rebuilds CROSS JOIN calls USING (id)
            LEFT JOIN agents ON (agents.session, agents.agent) = (rebuilds.session, rebuilds.agent)
            WHERE rebuilds.started >= :since AND rebuilds.started < :until {of_session} AND lost_tokens >= :least
            ORDER BY rebuilds.started"""
        wanted = {"since": since, "until": until, "session": session, "least": 1 if losses_only else 0}
        return [self._priced(row) for row in select(self.db, _RebuildRow, query, wanted)]

    def _priced(self, row: _RebuildRow) -> Rebuild:
        tariff = row.tariff
        rates = self.prices.rates(tariff)
        counts = (row.lost_tokens, row.creation or 0, row.creation_1h)
        return Rebuild(
            id=row.id,
            session=row.session,
            agent=row.agent,
            agent_name=row.agent_name,
            started=row.started,
            cause=Cause(row.cause),
            location=row.location,
            what=row.what,
            evidence=Evidence(row.evidence),
            detail=Detail(row.detail) if row.detail else None,
            client=row.client,
            certain=bool(row.certain),
            estimated=bool(row.estimated),
            lost_tokens=row.lost_tokens,
            lost_usd=rates.lost(*counts) if rates else None,
            paid=rates.paid_for(*counts) if rates else Paid(min(row.lost_tokens, row.creation or 0)),
            model=row.model,
            server=row.server,
            source=row.source,
            branch=row.branch,
            lost_seconds=row.lost_seconds if self.prices.billing(tariff) is Billing.FREE else None,
        )

    def calls(self, session: str) -> list[CallPoint]:
        query = f"""SELECT {", ".join(CallPoint.__struct_fields__)} FROM calls
            WHERE session = ? AND status < 300 AND NOT extra ORDER BY started"""
        return list(select(self.db, CallPoint, query, (session,)))

    def compared(self, rebuild_id: int) -> Comparison | None:
        query = "SELECT location, base FROM rebuilds WHERE id = ? AND location NOT NULL AND base NOT NULL"
        rebuild = self.db.execute(query, (rebuild_id,)).fetchone()
        if rebuild is None:
            return None
        location, base = rebuild
        return Comparison(location, self._source(base), self._source(rebuild_id))

    def _source(self, call: int) -> Source:
        query = "SELECT * FROM calls LEFT JOIN sessions USING (session) WHERE id = ?"
        return next(select(self.db, Source, query, (call,)))

    def plan_use(self) -> SubscriptionUse | None:
        """Of our own account or, where that has none, of the fullest."""
        return next((one.use for one in read_account_uses(self.db)), None)

    def todays_rates(self) -> dict[str, Rates | None]:
        """Of each model that was used, for a short prompt at the usual speed."""
        rates: dict[str, Rates | None] = {}
        query = "SELECT * FROM sums GROUP BY model, server, named_server, kind ORDER BY model"
        for used in select(self.db, PricedRow, query):
            now = time.time()
            half_hour = int(now // HALF_HOUR) if used.half_hour else 0
            today = used.tariff._replace(day=day_of(now), half_hour=half_hour)
            tariff = today._replace(tier=0, fast=False, us_only=False, unbilled=False)
            rates[used.model] = rates.get(used.model) or self.prices.rates(tariff)
        return rates

    def replies_by_server(self) -> dict[str, dict[str, str]]:
        """For each server's address, the model that last answered to each name."""
        replies: dict[str, dict[str, str]] = defaultdict(dict)
        for server, asked, answered in self.db.execute("SELECT server, asked, answered FROM replies"):
            replies[server][asked] = answered
        return replies

    def damaged_files(self) -> dict[Path, int]:
        return {Path(path): count for path, count in self.db.execute("SELECT path, damaged FROM files WHERE damaged")}
