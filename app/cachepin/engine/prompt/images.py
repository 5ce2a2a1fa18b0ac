"""How an image stands in a prompt.

It takes positions, as text does, and they hold negative stand-in tokens that are derived from its bytes.
So the prefix cache reuses an image as it does any text.
"""

import base64
import binascii
import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec
import numpy as np
import xxhash

from cachepin.engine.request import Json, Request
from cachepin.engine.tokens import Tokens

_MARK = re.compile(r"(\[image [0-9a-f]{32}\])")
_UNREADABLE = "[An image was attached here, but it cannot be read. Only PNG, JPEG and GIF can.]"
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")


class Tile(NamedTuple):
    """An image, or one of the parts that the projector cuts it into. The model reads it in one piece."""

    image: bytes
    number: int
    positions: int
    cells: int
    """The room that it takes in the window. Where positions have rows and columns, as Qwen's do, that is more."""


class Image(NamedTuple):
    tokens: Tokens
    """With the text that the model expects around its tiles."""
    tiles: dict[int, Tile]
    """By their first token."""


class Eyes(Protocol):
    def lay_out(self, image: bytes) -> Image | None:
        """None if it is damaged."""


def stand_ins(seed: int, count: int) -> Tokens:
    return np.random.default_rng(seed).integers(-(2**31), 0, count, np.int32)


class MarkedImages:
    """One request's images. Each passes through the chat template as a mark."""

    def __init__(self, eyes: Eyes | None) -> None:
        self.tiles: dict[int, Tile] = {}
        self._eyes = eyes
        self._by_mark: dict[str, Image] = {}

    def with_marks(self, request: Request) -> Request:
        if self._eyes is None:
            return request
        messages = [msgspec.structs.replace(one, content=self._marked(one.content)) for one in request.messages]
        return msgspec.structs.replace(request, messages=messages)

    def tokenize(self, text: str, first: Callable[[str], Tokens], later: Callable[[str], Tokens]) -> Tokens:
        if not self._by_mark:
            return first(text)
        start, *rest = _MARK.split(text)
        parts = [self._by_mark[part].tokens if part in self._by_mark else later(part) for part in rest]
        return np.concatenate([first(start), *parts])

    def _marked(self, content: str | list[Json]) -> str | list[Json]:
        if isinstance(content, str):
            return content
        return [self._marked_block(block) for block in content]

    def _marked_block(self, block: Json) -> Json:
        match block:
            case {"type": "tool_result", "content": list(content)}:
                return block | {"content": self._marked(content)}
            case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
                return {"type": "text", "text": self._mark(data)}
        return block

    def _mark(self, data: str) -> str:
        assert self._eyes
        try:
            content = base64.b64decode(data)
        except binascii.Error:
            return _UNREADABLE
        image = self._eyes.lay_out(content) if content.startswith(_SIGNATURES) else None
        if image is None:
            return _UNREADABLE
        mark = f"[image {xxhash.xxh3_128_hexdigest(content)}]"
        self._by_mark[mark] = image
        self.tiles |= image.tiles
        return mark
