"""Each turn sends all earlier messages again. This fixes them once, and afterwards knows them by their hash."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import xxhash

from cachepin.messages.body import RequestBody, UnreadableBodyError
from cachepin.messages.json_spans import Splice

MOST_REMEMBERED = 256
_MOST_FOR_ONE_KEY = 8
"""Side requests share the main conversation's key, and on old clients so do its subagents."""
_UNSETTLED_MESSAGES = 3
"""Cache markers move about in the last turns."""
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
        self._settled: OrderedDict[Hashable, list[_Settled]] = OrderedDict()
        """For each key, the latest first."""

    def splices(self, key: Hashable, raw: bytes, edit: Editor) -> list[Splice]:
        """The same as `edit(RequestBody(raw))`. `key` names the conversation and all that `edit` depends on."""
        for known in self._settled.get(key, []):
            rest = _without(raw, known)
            if rest is not None:
                skipped = known.end - known.start
                splices = [*known.splices, *(_moved(splice, known.start, skipped) for splice in edit(rest))]
                self._remember(key, _settle(raw, rest, skipped, splices) or known, instead_of=known)
                return splices
        body = RequestBody(raw)
        splices = edit(body)
        settled = _settle(raw, body, 0, splices)
        if settled is not None:
            self._remember(key, settled, instead_of=None)
        return splices

    def _remember(self, key: Hashable, settled: _Settled, instead_of: _Settled | None) -> None:
        others = [other for other in self._settled.pop(key, []) if other is not instead_of]
        self._settled[key] = [settled, *others][:_MOST_FOR_ONE_KEY]
        if len(self._settled) > MOST_REMEMBERED:
            self._settled.popitem(last=False)


def _moved(splice: Splice, cut_at: int, skipped: int) -> Splice:
    if splice.start < cut_at:
        return splice
    return Splice(splice.start + skipped, splice.end + skipped, splice.replacement)


def _settle(raw: bytes, body: RequestBody, skipped: int, splices: list[Splice]) -> _Settled | None:
    """`body` is `raw` without the `skipped` bytes of its first messages."""
    for index in reversed(range(body.message_count - _UNSETTLED_MESSAGES)):
        if body.role(index) == b"assistant":
            start = body.span(0).start
            end = body.span(index).start + skipped
            inside = [splice for splice in splices if start <= splice.start < end]
            return _Settled(start, end, _digest(raw, start, end), inside)
    return None


def _without(raw: bytes, known: _Settled) -> RequestBody | None:
    if len(raw) <= known.end or _digest(raw, known.start, known.end) != known.digest:
        return None
    try:
        body = RequestBody(raw[: known.start] + raw[known.end :])
    except UnreadableBodyError:
        return None
    fits = body.message_count > 0 and body.span(0).start == known.start and body.role(0) == b"assistant"
    return body if fits else None


def _digest(raw: bytes, start: int, end: int) -> int:
    return xxhash.xxh3_128_intdigest(memoryview(raw)[start:end])
