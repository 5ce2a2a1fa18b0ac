"""Exports this installation's history, and imports another's."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.config.stores.export_key import export_key
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.transfer.anonymous import Anonymiser
from cachepin.ledger.transfer.file import damaged, read_history, write_history
from cachepin.ledger.transfer.incoming import Imported, Merger
from cachepin.ledger.transfer.keyed import KeyedHashes
from cachepin.ledger.transfer.outgoing import all_records
from cachepin.ledger.transfer.records import Call, Record
from cachepin.ledger.write.writer import LedgerWriter


def export_history(home: Home, path: Path, *, with_names: bool, sessions: Container[str] | None = None) -> int:
    """Of all sessions, unless some are named. Returns the number of calls."""
    hashes = KeyedHashes(export_key(home))
    counts = Counter[type]()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts[type(record)] += 1
            yield record

    with read_ledger(home, priced=False) as ledger:
        if with_names:
            records = all_records(ledger.db, hashes.fingerprint, sessions)
        else:
            anonymiser = Anonymiser(hashes.of_name)
            records = all_records(ledger.db, lambda one: anonymiser.fingerprint(hashes.fingerprint(one)), sessions)
            records = map(anonymiser.record, records)
        write_history(path, counted(records))
    return counts[Call]


def import_history(home: Home, path: Path) -> Imported:
    """All of the file, or nothing."""
    with closing(LedgerWriter(home)) as writer:
        with writer.transaction() as db:
            merger = Merger(db)
            try:
                for record in read_history(path):
                    merger.take(record)
            except ValueError as error:
                raise damaged(path, str(error)) from None
            merger.finish()
        derive_all(writer.transaction)
    service = ServiceClient.find(home)
    if service:
        with suppress(CachepinError):
            service.announce()
    return merger.imported


def describe_import(imported: Imported) -> str:
    return f"Imported {imported.new_calls:,} new calls. {imported.known_calls:,} were here already."
