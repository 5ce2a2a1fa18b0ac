"""Decompresses our copy of a reply, up to a bound. A few kilobytes can stand for gigabytes."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

import brotli
import zstandard

_PIECE_BYTES = 2**20
_ANY_ZLIB_HEADER = zlib.MAX_WBITS | 32
_NO_HEADER = -zlib.MAX_WBITS


def decompressed(content: bytes, encodings: str, limit: int) -> bytes:
    """A cut or damaged reply gives what could be read of it."""
    for encoding in reversed(encodings.lower().replace(",", " ").split()):
        if encoding not in _DECODERS:
            continue
        output = bytearray()
        with suppress(zlib.error, brotli.error, zstandard.ZstdError):
            for piece in _DECODERS[encoding](content):
                output += piece
                if len(output) >= limit:
                    break
        content = bytes(output)
    return content


def _inflate(content: bytes, header: int = _ANY_ZLIB_HEADER) -> Iterator[bytes]:
    decoder = zlib.decompressobj(header)
    while piece := decoder.decompress(content, _PIECE_BYTES):
        content = decoder.unconsumed_tail
        yield piece


def _inflate_with_or_without_header(content: bytes) -> Iterator[bytes]:
    try:
        yield from _inflate(content)
    except zlib.error:
        yield from _inflate(content, _NO_HEADER)


def _unbrotli(content: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    while piece := decoder.process(content, output_buffer_limit=_PIECE_BYTES):
        content = b""
        yield piece


def _unzstd(content: bytes) -> Iterator[bytes]:
    reader = zstandard.ZstdDecompressor().stream_reader(content, read_across_frames=True)
    while piece := reader.read(_PIECE_BYTES):
        yield piece


_DECODERS = {"gzip": _inflate, "deflate": _inflate_with_or_without_header, "br": _unbrotli, "zstd": _unzstd}
