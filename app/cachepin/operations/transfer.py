"""Exports this installation's history, and imports others'."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.config.stores.export_key import export_key
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.transfer.anonymous import Anonymiser
from cachepin.ledger.transfer.extent import EVERYTHING, Extent
from cachepin.ledger.transfer.file import damaged, history_files_in, read_history, write_history
from cachepin.ledger.transfer.incoming import Imported, Merger
from cachepin.ledger.transfer.keyed import KeyedHashes
from cachepin.ledger.transfer.outgoing import Outgoing
from cachepin.ledger.transfer.records import Call, Record
from cachepin.ledger.write.writer import LedgerWriter

_IMPORT_CACHE_KB = 24_000
"""Ids come in no order, and a long transaction would otherwise write their index's pages again and again."""


def export_history(home: Home, path: Path, *, with_names: bool, extent: Extent = EVERYTHING) -> int:
    """Returns the number of calls."""
    hashes = KeyedHashes(export_key(home))
    counts = Counter[type]()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts[type(record)] += 1
            yield record

    with read_ledger(home, priced=False) as ledger:
        if with_names:
            records = Outgoing(ledger.db, extent, hashes.fingerprint).all_records(ledger.sources)
        else:
            anonymiser = Anonymiser(hashes.of_name)
            outgoing = Outgoing(ledger.db, extent, lambda one: anonymiser.fingerprint(hashes.fingerprint(one)))
            records = map(anonymiser.record, outgoing.all_records(ledger.sources))
        write_history(path, counted(records))
    return counts[Call]


def import_history(home: Home, *paths: Path) -> Imported:
    """All of the files, or nothing."""
    imported = Imported()
    files = history_files_in(paths)
    with changing_the_history(home) as db:
        db.execute(f"PRAGMA cache_size = -{_IMPORT_CACHE_KB}")
        for path in files:
            merger = Merger(db, imported)
            try:
                for record in read_history(path):
                    merger.take(record)
            except ValueError as error:
                raise damaged(path, str(error)) from None
            merger.finish()
    return imported


@contextmanager
def changing_the_history(home: Home) -> Iterator[sqlite3.Connection]:
    """One transaction, after which every figure and every open window is brought up to date."""
    with closing(LedgerWriter(home)) as writer:
        with writer.transaction() as db:
            yield db
        derive_all(writer.transaction)
    service = ServiceClient.find(home)
    if service:
        with suppress(CachepinError):
            service.announce()


def describe_import(imported: Imported) -> str:
    return f"Imported {imported.new_calls:,} new calls. {imported.known_calls:,} were here already."
