"""Lists, renames, merges and removes the installations whose history the ledger holds."""

import math
from datetime import date
from typing import NamedTuple

from cachepin.config.configuration import LONGEST_SOURCE_NAME, change_configuration
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.read.coverage import days_of, read_coverage
from cachepin.ledger.read.reader import LedgerReader, read_ledger
from cachepin.ledger.sources import SourceRow, sources_called
from cachepin.ledger.write import source_edits
from cachepin.operations.transfer import changing_the_history
from cachepin.pricing.formatting import counted, printable
from cachepin.usage.coverage import Coverage, Days
from cachepin.usage.groups import Grouping
from cachepin.usage.totals import Totals


class ListedSource(NamedTuple):
    coverage: Coverage
    ids: list[str]
    """Of the installations that have its name."""
    totals: Totals


def list_sources(ledger: LedgerReader) -> list[ListedSource]:
    report = ledger.report()
    totals = {group.keys[0]: group.totals for group in report.groups(Grouping.SOURCE)}
    listed = []
    for one in read_coverage(ledger, report, Days(days_of(report, 0, math.inf).first, date.today())):
        ids = [row.short_id for row in ledger.sources.values() if row.label == one.source]
        listed.append(ListedSource(one, ids, totals.get(one.source, Totals())))
    return listed


def rename_source(home: Home, name: str, new_name: str) -> str:
    """Later imports keep the new name."""
    new_name = printable(new_name.strip())
    if not 0 < len(new_name) <= LONGEST_SOURCE_NAME:
        raise CachepinError(f"A source's name must have 1 to {LONGEST_SOURCE_NAME} characters.")
    _give_the_name(home, _called(home, name), new_name)
    return f"{name} is now called {new_name}."


def merge_sources(home: Home, name: str, into: str) -> str:
    kept = _called(home, into)
    label = next(iter(kept.values())).label
    _give_the_name(home, _called(home, name) | kept, label)
    return f"{name} now counts as {label}."


def remove_source(home: Home, name: str) -> str:
    imported = [source for source in _called(home, name) if source is not None]
    if not imported:
        raise CachepinError(f"{name} is this installation, whose history comes from its own transcripts.")
    with changing_the_history(home) as db:
        calls = sum(source_edits.remove_source(db, source) for source in imported)
    return f"Removed {counted(calls, 'call')} of {name}. Importing its file again brings them back."


def _called(home: Home, name: str) -> dict[str | None, SourceRow]:
    with read_ledger(home, priced=False) as ledger:
        return {source: ledger.sources[source] for source in sources_called(name, ledger.sources)}


def _give_the_name(home: Home, sources: dict[str | None, SourceRow], name: str) -> None:
    if None in sources:
        change_configuration(home, {"source_name": name})
    with changing_the_history(home) as db:
        for source in filter(None, sources):
            source_edits.rename_source(db, source, name)
