"""A history file: a header, a line of JSON for each record, and a checksum. It may be compressed with gzip."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import msgspec
import xxhash

from cachepin.config.files import check_a_plain_place, drafting
from cachepin.errors import BAD_JSON, CachepinError, NewerFormatError
from cachepin.ledger.transfer.records import AnyRecord, End, Record

VERSION = 2
_FORMAT = "cachepin-history"
_GZIP_SIGNATURE = b"\x1f\x8b"
_MB = 2**20
_LARGEST_FILE = 8192 * _MB
"""About ten million calls."""
_LONGEST_LINE = _MB
_LARGEST_INFLATION = 100
"""Real history inflates about tenfold."""
_MOST_BLANK_LINES = 100
"""In a row. An editor adds one or two."""

_decode = msgspec.json.Decoder(AnyRecord).decode


class _Header(msgspec.Struct):
    format: str
    version: int


def write_history(path: Path, records: Iterable[Record]) -> None:
    """Whole or not at all. It replaces nothing but an earlier export."""
    _check_the_place(path)
    with drafting(path) as draft, ExitStack() as stack:
        file = stack.enter_context(gzip.GzipFile("", "wb", 6, draft)) if path.suffix == ".gz" else draft
        file.write(msgspec.json.encode(_Header(_FORMAT, VERSION)) + b"\n")
        checksum = xxhash.xxh3_128()
        for record in records:
            line = msgspec.json.encode(record)
            checksum.update(line)
            file.write(line + b"\n")
        file.write(msgspec.json.encode(End(checksum.hexdigest())) + b"\n")
        _check_the_place(path)  # a long export leaves time for another file to appear


def _check_the_place(path: Path) -> None:
    check_a_plain_place(path)
    if path.exists() and path.stat().st_size and not _is_a_history_file(path):
        raise CachepinError(f"{path} exists and is no earlier export, so it is left alone. Name another file.")


def _is_a_history_file(path: Path) -> bool:
    with suppress(EOFError, gzip.BadGzipFile, zlib.error), path.open("rb") as raw:
        return _header_of(_inflated(raw)) is not None
    return False


def _inflated(raw: BufferedReader) -> BufferedIOBase:
    return gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_SIGNATURE) else raw


def history_files_in(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for those in it. One with a history file's ending counts even if it is damaged."""
    found = []
    for path in paths:
        inside = sorted(one for one in path.iterdir() if _may_be_history(one)) if path.is_dir() else [path]
        if not inside:
            raise CachepinError(f"There is no history file in {path}.")
        found += inside
    return list(dict.fromkeys(found))


def _may_be_history(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_file():
        return False
    return path.name.endswith((".jsonl", ".jsonl.gz")) or _is_a_history_file(path)


def read_history(path: Path) -> Iterator[AnyRecord]:
    """Raises CachepinError, perhaps only after the last record."""
    if not path.is_file():
        raise CachepinError(f"There is no file {path}.")
    if path.stat().st_size > _LARGEST_FILE:
        raise CachepinError(f"{path} is too large: a history file may have {_LARGEST_FILE // _MB // 1024} GB.")
    try:
        with path.open("rb") as raw:
            file = _inflated(raw)
            _check_the_header(path, _header_of(file))
            yield from _records(path, _lines(path, file, raw))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged(path, str(error)) from None
    except OSError as error:
        raise CachepinError(f"{path} cannot be read: {error.strerror}.") from None


def damaged(path: Path, cause: str) -> CachepinError:
    return CachepinError(f"{path} is damaged, and nothing was imported: {cause}. Export it again.")


def _header_of(file: BufferedIOBase) -> _Header | None:
    try:
        header = msgspec.json.decode(file.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8), type=_Header)
    except BAD_JSON:
        return None
    return header if header.format == _FORMAT else None


def _check_the_header(path: Path, header: _Header | None) -> None:
    if header is None:
        raise CachepinError(f"{path} is no history file from `cachepin export`, or its start is damaged.")
    if header.version > VERSION:
        raise NewerFormatError(f"{path} was written by a newer cachepin. Upgrade cachepin to import it.")


def _lines(path: Path, file: BufferedIOBase, raw: BufferedReader) -> Iterator[bytes]:
    size = 0
    next_check = _MB
    blank_lines = 0
    for line in iter(lambda: file.readline(_LONGEST_LINE), b""):
        if len(line) == _LONGEST_LINE:
            raise CachepinError(f"{path} is too large: a line of a history file may have 1 MB.")
        size += len(line)
        if size > next_check:
            next_check += _MB
            if size > min(raw.tell() * _LARGEST_INFLATION + _LONGEST_LINE, _LARGEST_FILE):
                raise CachepinError(f"{path} is too large: it inflates more than a hundredfold, or beyond 8 GB.")
        if line.strip():
            blank_lines = 0
            yield line.strip()
            continue
        blank_lines += 1
        if blank_lines > _MOST_BLANK_LINES:
            raise damaged(path, f"it has more than {_MOST_BLANK_LINES} blank lines in a row")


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
