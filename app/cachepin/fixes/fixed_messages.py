"""Each turn sends all earlier messages again. This fixes them once, and afterwards knows them by their hash."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import xxhash

from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice

MOST_REMEMBERED = 64
Editor = Callable[[RequestBody], list[Splice]]


@dataclass(frozen=True)
class _Settled:
    """Whole messages from the first one on. An assistant's message follows, so no fix reaches across the end."""

    start: int
    end: int
    digest: int
    splices: list[Splice]


class FixedMessages:
    def __init__(self) -> None:
        self._settled: dict[Hashable, _Settled] = {}

    def splices(self, key: Hashable, raw: bytes, edit: Editor) -> list[Splice]:
        """The same as `edit(RequestBody(raw))`. `key` names the conversation and all that `edit` depends on."""
        known = self._settled.pop(key, None)
        rest = _without(raw, known) if known else None
        if known and rest:
            body, gap = rest, known.end - known.start
            moved = (
                Splice(s.start + gap, s.end + gap, s.replacement) if s.start >= known.start else s for s in edit(body)
            )
            splices = [*known.splices, *moved]
        else:
            body, gap = RequestBody(raw), 0
            splices = edit(body)
        # Cache markers move about in the last turns, so those are not settled yet.
        turns = (index for index in reversed(range(body.message_count - 3)) if body.role(index) == b"assistant")
        if (turn := next(turns, None)) is not None:
            start, end = body.span(0).start, body.span(turn).start + gap
            inside = [splice for splice in splices if start <= splice.start < end]
            self._settled[key] = _Settled(start, end, _digest(raw, start, end), inside)
            if len(self._settled) > MOST_REMEMBERED:
                del self._settled[next(iter(self._settled))]
        return splices


def _without(raw: bytes, known: _Settled) -> RequestBody | None:
    if _digest(raw, known.start, known.end) != known.digest:
        return None
    try:
        body = RequestBody(raw[: known.start] + raw[known.end :])
    except ValueError:
        return None
    fits = body.message_count and body.span(0).start == known.start and body.role(0) == b"assistant"
    return body if fits else None


def _digest(raw: bytes, start: int, end: int) -> int:
    return xxhash.xxh3_128_intdigest(memoryview(raw)[start:end])
