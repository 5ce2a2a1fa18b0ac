"""A history file: a header, a line of JSON for each record, and a checksum. It may be compressed with gzip."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path

import msgspec
import xxhash

from cachepin.config.files import drafting
from cachepin.errors import BAD_JSON, CachepinError, NewerFormatError
from cachepin.ledger.transfer.records import AnyRecord, End, Record

VERSION = 1
_FORMAT = "cachepin-history"
_GZIP_SIGNATURE = b"\x1f\x8b"
_MB = 2**20
_LARGEST_FILE = 8192 * _MB
"""About ten million calls."""
_LONGEST_LINE = _MB
_LARGEST_INFLATION = 100
"""Real history inflates about tenfold."""

_decode = msgspec.json.Decoder(AnyRecord).decode


class _Header(msgspec.Struct):
    format: str
    version: int


def write_history(path: Path, records: Iterable[Record]) -> None:
    """Whole or not at all."""
    with drafting(path) as draft, ExitStack() as stack:
        file = stack.enter_context(gzip.GzipFile("", "wb", 6, draft)) if path.suffix == ".gz" else draft
        file.write(msgspec.json.encode(_Header(_FORMAT, VERSION)) + b"\n")
        checksum = xxhash.xxh3_128()
        for record in records:
            line = msgspec.json.encode(record)
            checksum.update(line)
            file.write(line + b"\n")
        file.write(msgspec.json.encode(End(checksum.hexdigest())) + b"\n")


def read_history(path: Path) -> Iterator[AnyRecord]:
    """Raises CachepinError, perhaps only after the last record."""
    if not path.is_file():
        raise CachepinError(f"There is no file {path}.")
    size = path.stat().st_size
    if size > _LARGEST_FILE:
        raise CachepinError(f"{path} is too large: a history file may have {_LARGEST_FILE // _MB // 1024} GB.")
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_SIGNATURE) else raw
            _check_the_header(path, file.readline(_LONGEST_LINE))
            most_bytes = min(size * _LARGEST_INFLATION + _LONGEST_LINE, _LARGEST_FILE)
            yield from _records(path, _lines(path, file, most_bytes))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged(path, str(error)) from None
    except OSError as error:
        raise CachepinError(f"{path} cannot be read: {error.strerror}.") from None


def damaged(path: Path, cause: str) -> CachepinError:
    return CachepinError(f"{path} is damaged, and nothing was imported: {cause}. Export it again.")


def _check_the_header(path: Path, line: bytes) -> None:
    try:
        header = msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=_Header)
    except BAD_JSON:
        header = None
    if header is None or header.format != _FORMAT:
        raise CachepinError(f"{path} is no history file from `cachepin export`, or its start is damaged.")
    if header.version > VERSION:
        raise NewerFormatError(f"{path} was written by a newer cachepin. Upgrade cachepin to import it.")


def _lines(path: Path, file: BufferedIOBase, most_bytes: int) -> Iterator[bytes]:
    size = 0
    for line in iter(lambda: file.readline(_LONGEST_LINE), b""):
        size += len(line)
        if len(line) == _LONGEST_LINE:
            raise CachepinError(f"{path} is too large: a line of a history file may have 1 MB.")
        if size > most_bytes:
            raise CachepinError(f"{path} is too large: it inflates to more than {most_bytes // _MB:,} MB.")
        if line.strip():
            yield line.strip()


def _records(path: Path, lines: Iterator[bytes]) -> Iterator[AnyRecord]:
    checksum = xxhash.xxh3_128()
    for number, line in enumerate(lines, start=2):
        try:
            record = _decode(line)
        except BAD_JSON as error:
            raise damaged(path, f"line {number:,} cannot be read ({error})") from None
        if isinstance(record, End):
            if record.checksum != checksum.hexdigest():
                raise damaged(path, "its checksum is wrong")
            if any(lines):
                raise damaged(path, "it goes on after its end")
            return
        checksum.update(line)
        yield record
    raise damaged(path, "it is cut short")
