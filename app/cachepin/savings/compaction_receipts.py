"""What each compaction of ours has saved, against the same conversation without it.

That conversation cannot be seen. It is taken to be ours, plus the tokens that our compactions have dropped. Each
earns on its own tokens only, so none is counted twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import msgspec

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.state import first_prompt_of

_SHRUNK = 0.6
"""A context that falls below this share has been compacted, cleared or rewound."""
_REREADING_REQUESTS = 20
_MOST_EXTRA_REQUESTS = 12
_OUTPUT_OF_A_REQUEST = 400
_NEARBY_TURNS = 3
# Where Claude Code compacts by itself: near the end of its window, and reportedly when idle.
_SMALL_WINDOW = 200_000
_LARGE_WINDOW = 1_000_000
_RESERVE = 33_000
_IDLE_TOKENS = 200_000
_IDLE_SECONDS = 54 * 60


class Role(Enum):
    STEP = auto()
    SIDE = auto()
    REFRESH = auto()
    OUR_COMPACTION = auto()
    OTHER_COMPACTION = auto()


class Request(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    role: Role
    started: float
    rates: Rates | None
    lifetime: Lifetime
    prompt: int
    read: int
    prompt_usd: float
    output_usd: float
    is_finished: bool = True
    ends_a_turn: bool = False
    follows_a_compaction: bool = False
    expected_gain_usd: float = 0
    client_compacts_above: int | None = None


@dataclass
class CompactionReceipt:
    started: float
    expected_gain_usd: float
    spent_usd: float | None
    """On its own request. None where that has no price."""
    is_finished: bool
    last_active: float
    """Its conversation's latest request."""
    dropped_tokens: int = 0
    """How much smaller it has left the context, less what was read again."""
    reread_tokens: int = 0
    aftermath_usd: float = 0
    """Writing the new context, and reading things again."""
    spared_usd: float = 0
    later_requests: int = 0
    is_closed: bool = False
    """It can save no more."""

    @property
    def saved_usd(self) -> float:
        return self.spared_usd - self.aftermath_usd - (self.spent_usd or 0)


@dataclass
class _Stretch:
    """The requests between two shortenings of the context."""

    cause: CompactionReceipt | None
    """The compaction of ours that began it."""
    requests: list[Request]

    @property
    def steps(self) -> list[Request]:
        return [request for request in self.requests if request.role is Role.STEP]


def receipts_of(requests: Sequence[Request], *, keeps_warm: bool) -> list[CompactionReceipt]:
    """For one conversation, whose requests come in the order of time."""
    receipts, stretches = _split(requests)
    if not stretches:
        return receipts
    limit = _clients_limit(requests)
    first_prompt = first_prompt_of(stretches[0].requests[0].prompt)
    earning: list[CompactionReceipt] = []
    for before, stretch in pairwise(stretches):
        if stretch.cause is None:
            _close(earning)
            continue
        earning.append(stretch.cause)
        _take_the_first_step(earning, before, stretch, limit, keeps_warm)
        _take_the_later_requests(earning, stretch, limit, first_prompt)
    return receipts


def _split(requests: Sequence[Request]) -> tuple[list[CompactionReceipt], list[_Stretch]]:
    receipts = []
    stretches: list[_Stretch] = []
    cause = None
    was_compacted = False
    context = 0
    for request in requests:
        if request.role is Role.OUR_COMPACTION:
            receipts.append(_new_receipt(request, context, requests[-1].started))
        if request.role in (Role.OUR_COMPACTION, Role.OTHER_COMPACTION):
            if request.is_finished:
                was_compacted = True
                cause = receipts[-1] if request.role is Role.OUR_COMPACTION else None
            continue
        if request.role is Role.STEP:
            was_compacted = (was_compacted and request.prompt < context) or request.follows_a_compaction
            if not stretches or was_compacted or request.prompt < context * _SHRUNK:
                stretches.append(_Stretch(cause, []))
            cause = None
            was_compacted = False
            context = request.prompt
        if stretches and not was_compacted:
            stretches[-1].requests.append(request)
    return receipts, stretches


def _new_receipt(request: Request, context: int, last_active: float) -> CompactionReceipt:
    """One that was given up reports no usage, and is charged for reading the context."""
    spent = None
    if request.rates is not None:
        spent = request.prompt_usd + request.output_usd if request.prompt else request.rates.cost(read=context)
    return CompactionReceipt(request.started, request.expected_gain_usd, spent, request.is_finished, last_active)


def _clients_limit(requests: Sequence[Request]) -> int:
    """Where the client has not named it, the window is the small one until a request shows otherwise."""
    named = [request.client_compacts_above for request in requests if request.client_compacts_above]
    is_large = any(request.prompt > _SMALL_WINDOW for request in requests)
    return min(named, default=(_LARGE_WINDOW if is_large else _SMALL_WINDOW) - _RESERVE)


def _close(earning: list[CompactionReceipt]) -> None:
    for receipt in earning:
        receipt.is_closed = True
    earning.clear()


def _compacts_when_idle(tokens: int, last: Request, request: Request) -> bool:
    is_idle = request.started - last.started >= _IDLE_SECONDS
    return is_idle and last.lifetime is Lifetime.LONG and tokens >= _IDLE_TOKENS


def _take_the_first_step(
    earning: list[CompactionReceipt], before: _Stretch, stretch: _Stretch, limit: int, keeps_warm: bool
) -> None:
    *earlier, receipt = earning
    last = before.steps[-1]
    first = stretch.requests[0]
    if first.rates is None:
        _close(earning)
        return
    dropped_earlier = sum(one.dropped_tokens for one in earlier)
    if _compacts_when_idle(last.prompt + dropped_earlier, last, first):
        if _compacts_when_idle(last.prompt, last, first):  # the client would have paid for the same compaction
            receipt.spared_usd = receipt.spent_usd or 0
        else:
            receipt.aftermath_usd = first.prompt_usd
        _close(earning)
        return
    opening = _least_opening(before.steps, stretch.steps)
    renewed = max(one.started for one in before.requests if one is last or one.read >= last.prompt * _SHRUNK)
    per_token = _cost_of_carrying_a_token(first, last.lifetime, first.started - renewed, keeps_warm)
    shared = min(first.read, last.prompt)
    without = first.rates.cost(read=shared) + (last.prompt - shared) * per_token
    without += first.lifetime.cost_of_writing(first.rates, opening)
    receipt.dropped_tokens = max(0, last.prompt + opening - first.prompt)
    receipt.aftermath_usd = max(0, first.prompt_usd - without + receipt.dropped_tokens * per_token)
    if last.prompt + opening + dropped_earlier > limit:
        _close(earning)
    for one in earning:
        one.spared_usd += one.dropped_tokens * per_token
        one.later_requests += 1
    _charge_for_rereading(receipt, before, stretch.steps, first.rates)


def _least_opening(before: Sequence[Request], after: Sequence[Request]) -> int:
    """What a new turn would have added anyway: the least that the turns on either side of it did."""

    def openings(steps: Sequence[Request]) -> list[int]:
        return [step.prompt - last.prompt for last, step in pairwise(steps) if last.ends_a_turn]

    later = openings(after)[:_NEARBY_TURNS]
    return max(0, min(openings(before)[-_NEARBY_TURNS:] + later)) if later else 0


def _cost_of_carrying_a_token(request: Request, lifetime: Lifetime, idle: float, keeps_warm: bool) -> float:
    """From the old context, across the silence and into this request."""
    assert request.rates is not None
    reading = request.rates.cost(read=1)
    if idle <= lifetime.seconds:
        return reading
    writing = request.lifetime.cost_of_writing(request.rates, 1)
    return min(writing, reading * (1 + idle // lifetime.seconds)) if keeps_warm else writing


def _growth(steps: Sequence[Request], reread: int = 0) -> float:
    return max(0, steps[-1].prompt - steps[0].prompt - reread) / max(1, len(steps) - 1)


def _charge_for_rereading(receipt: CompactionReceipt, before: _Stretch, after: Sequence[Request], rates: Rates) -> None:
    """All growth above the conversation's usual is put down to us, with the requests that brought it."""
    soon = after[: _REREADING_REQUESTS + 1]
    later = after[_REREADING_REQUESTS:]
    usual = _growth(before.steps, before.cause.reread_tokens if before.cause else 0)
    if len(later) > _REREADING_REQUESTS:
        usual = min(usual, _growth(later))
    reread = round(max(0, _growth(soon) - usual) * (len(soon) - 1))
    grew_more = sum(step.prompt - last.prompt > usual for last, step in pairwise(soon))
    extra_requests = min(grew_more, reread / max(1, usual), _MOST_EXTRA_REQUESTS)
    receipt.reread_tokens = reread
    receipt.dropped_tokens = max(0, receipt.dropped_tokens - reread)
    receipt.aftermath_usd += soon[0].lifetime.cost_of_writing(rates, reread)
    receipt.aftermath_usd += extra_requests * rates.cost(read=soon[-1].prompt, output=_OUTPUT_OF_A_REQUEST)


def _take_the_later_requests(
    earning: list[CompactionReceipt], stretch: _Stretch, limit: int, first_prompt: int
) -> None:
    last, *later = stretch.requests
    before_the_summary = max(last.read, first_prompt)
    dropped = sum(receipt.dropped_tokens for receipt in earning)
    for request in later:
        is_a_step = request.role is Role.STEP
        carries_the_context = is_a_step or (request.role is Role.SIDE and request.read >= last.read > 0)
        if not carries_the_context or request.rates is None:
            continue
        if request.prompt + dropped > limit or _compacts_when_idle(last.prompt + dropped, last, request):
            _close(earning)
            return
        if is_a_step and request.read <= before_the_summary and request.read < last.prompt * _SHRUNK:
            per_token = request.lifetime.cost_of_writing(request.rates, 1)
        elif is_a_step or request.prompt >= last.prompt:
            per_token = request.rates.cost(read=1)
        else:
            continue
        for receipt in earning:
            receipt.spared_usd += receipt.dropped_tokens * per_token
            receipt.later_requests += is_a_step
        if is_a_step:
            last = request
