"""Reads a growing file of JSON lines in chunks, from where the last reading stopped."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec
import xxhash

from cachepin.transcripts.rows import Row, decode_rows

LONGEST_LINE = 64 * 2**20
_CHUNK_BYTES = 2**16
_CHECKED_BYTES = 256


class Position(msgspec.Struct):
    offset: int = 0
    checked: int = 0
    checksum: int = 0
    """Of the `checked` bytes before the offset. It shows whether the file was rewritten since."""
    damaged: int = 0
    """Lines up to here that could not be read."""


def resume(file: BinaryIO, position: Position) -> bool:
    """Goes to the position. False where the file was cut or rewritten, and has to be read from its start."""
    file.seek(position.offset - position.checked)
    if position.checked == 0 or xxhash.xxh3_64_intdigest(file.read(position.checked)) == position.checksum:
        return True
    file.seek(0)
    return False


def read_rows(file: BinaryIO, position: Position) -> Iterator[list[Row]]:
    while chunk := file.read(_CHUNK_BYTES) + file.readline(LONGEST_LINE):
        end = chunk.rfind(b"\n") + 1
        unfinished = chunk[end:]
        rows, damaged = decode_rows(chunk[:end])
        position.damaged += damaged
        if len(unfinished) >= LONGEST_LINE:
            _skip_line(file, position)
            yield rows
            continue
        if end:
            checked = chunk[max(0, end - _CHECKED_BYTES) : end]
            position.offset += end
            position.checked = len(checked)
            position.checksum = xxhash.xxh3_64_intdigest(checked)
        if unfinished:  # still being written: it is used if it is whole, and read again later
            yield rows + decode_rows(unfinished).rows
            return
        yield rows


def _skip_line(file: BinaryIO, position: Position) -> None:
    rest = file.readline(_CHUNK_BYTES)
    while rest and not rest.endswith(b"\n"):
        rest = file.readline(_CHUNK_BYTES)
    position.damaged += 1
    position.offset = file.tell()
    position.checked = 0
