"""Exports this installation's history, and imports another's."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.ledger.derive import derive_all
from cachepin.ledger.reader import read_ledger
from cachepin.ledger.transfer.anonymous import Anonymiser
from cachepin.ledger.transfer.file import damaged, read_history, write_history
from cachepin.ledger.transfer.incoming import Imported, Merger
from cachepin.ledger.transfer.outgoing import all_records
from cachepin.ledger.transfer.records import Call, Record
from cachepin.ledger.writer import LedgerWriter


def export_history(home: Home, path: Path, *, with_names: bool) -> int:
    """Returns the number of calls."""
    if not path.parent.is_dir() or path.is_dir():
        raise CachepinError(f"{path} cannot be written. Name a file in a folder that exists.")
    if path.resolve() == home.ledger.resolve():
        raise CachepinError(f"{path} is the ledger itself. Name another file.")
    counts = Counter[type]()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts[type(record)] += 1
            yield record

    with read_ledger(home, priced=False) as ledger:
        if with_names:
            records = all_records(ledger.db, lambda prefix: prefix)
        else:
            anonymiser = Anonymiser(salt=home.identity)
            records = map(anonymiser.record, all_records(ledger.db, anonymiser.fingerprint))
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
