"""Says why a call read less than it could have. docs/diagnosis.md has the method."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

from msgspec.structs import replace

from cachepin.analysis.causes import Cause
from cachepin.analysis.difference import Difference, common_messages, differences, is_compaction, shared_messages
from cachepin.analysis.inference import cold, expiry, infer, shortfall
from cachepin.analysis.observed import BYTES_PER_TOKEN, Diagnosis, Observed
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import cache_minimum, drops_earlier_thinking

REMEMBERED_CALLS = 24
LOOKBACK = 20
_AT_THE_MESSAGES = ("history", "compaction")


class Lookups(Protocol):
    def prefix(self, call: Observed) -> Fingerprint: ...

    def others(self, call: Observed) -> Sequence[Observed]:
        """Recent fingerprinted calls of any session that were answered before this one began, the latest first."""


class Conversation:
    """Takes one agent's calls in order."""

    def __init__(self, lookups: Lookups, earlier: Sequence[Observed] = ()) -> None:
        self._lookups = lookups
        self._recent: deque[Observed] = deque(maxlen=REMEMBERED_CALLS)
        self._supplied: deque[int] = deque(maxlen=REMEMBERED_CALLS)
        for call in earlier:
            self._remember(call)

    def _remember(self, call: Observed) -> None:
        if call.lifetime is None and self._recent:
            call.lifetime = self._recent[-1].lifetime
        self._recent.append(call)
        self._supplied.append(call.supplies)

    def take(self, call: Observed) -> Diagnosis | None:
        finding = None
        if call.read is not None and call.prompt is not None:
            least = cache_minimum(call.model)
            short = min(call.prompt, max(self._supplied, default=call.prompt)) - call.read >= least
            if short or call.read * 2 < call.prompt:  # most calls end here, with nothing to explain
                finding = self._infer(call, least) if call.stored_prefix is None else self._compare(call, least)
        self._remember(call)
        return finding

    def reusable(self, call: Observed) -> int:
        """An estimate of what a server that reports no cache use could have reused. Ask before `take`."""
        new = self._lookups.prefix(call)
        own = self._predecessor(new, self._recent)
        base = own or self._most_alike(new, [*reversed(self._recent), *self._lookups.others(call)])
        if base is None:
            return 0
        old = self._lookups.prefix(base)
        (tools, static), whole = base.static_tokens(old), base.prompt or (old.size or 0) // BYTES_PER_TOKEN
        first = next((found for found in differences(old, new) if found.cause not in ("betas", "parameters")), None)
        if first is None or first.cause in _AT_THE_MESSAGES:
            tokens = static + (whole - static) * shared_messages(old, new) // max(old.message_count, 1)
        else:
            tokens = tools if first.cause == Cause.SYSTEM else 0
        return max(0, min(tokens, call.prompt or tokens))

    def _infer(self, call: Observed, least: int) -> Diagnosis | None:
        """Side requests, which only the wire has, are no part of the conversation."""
        own = (one for one in reversed(self._recent) if one.in_transcript or one.stored_prefix is None)
        return infer(next(own, self._recent[-1] if self._recent else None), call, least)

    def _compare(self, call: Observed, least: int) -> Diagnosis | None:
        new = self._lookups.prefix(call)
        base = self._predecessor(new, self._recent) or self._rewritten(new)
        if base is None and self._recent and self._recent[-1].stored_prefix is None and new.message_count > 2:
            return self._infer(call, least)
        if base is None:
            others = self._lookups.others(call)
            base = self._predecessor(new, others[::-1])  # a fork, or a resumed session under a new id
            if base is None or (not new.message_count > 2 and expiry(base, call)):
                return self._first_request(call, new, others, least)
        return self._explain(base, call, new, least)

    def _predecessor(self, new: Fingerprint, calls: Sequence[Observed]) -> Observed | None:
        """The latest of the calls that have most messages in common with the new one, its first prompt among them."""
        best, best_score = None, 0
        for call in reversed(calls):
            if call.stored_prefix is not None and (old := self._lookups.prefix(call)).message_count > best_score:
                score = common_messages(old, new) if old.message_count > 2 else shared_messages(old, new)
                # Unrelated conversations share a stock message or two.
                if score > best_score and (shared_messages(old, new) or score * 2 > old.message_count > 2):
                    best, best_score = call, score
        return best

    def _rewritten(self, new: Fingerprint) -> Observed | None:
        """The agent's last turn, where the new request goes on from it under another first message."""
        for call in reversed(self._recent):
            old = self._lookups.prefix(call) if call.stored_prefix is not None else None
            if old and bool(old.shape.tools) == bool(new.shape.tools) and _share_tools(old, new):
                grew = new.message_count > max(old.message_count, 2)
                return call if grew or (is_compaction(old, new) and old.shape.system == new.shape.system) else None
        return None

    def _explain(self, base: Observed, call: Observed, new: Fingerprint, least: int) -> Diagnosis | None:
        old, lost = self._lookups.prefix(base), shortfall(base, call)
        if lost < least or base.answered > call.started + 1:
            return None
        found = self._ranked(old, new, call, continues=True)
        if compaction := next((one for one in found if one.cause == Cause.COMPACTION), None):
            return Diagnosis(Cause.COMPACTION, compaction.location, compaction.what, base=base.id)
        if _is_rewind(old, new):  # the turns that were given up are no loss
            seen = (one for one in reversed(self._recent) if one.stored_prefix is not None)
            fork = next((one for one in seen if self._continues(one, new)), None)
            return self._explain(fork, call, new, least) if fork else cold(call, least, None)
        if idle := expiry(base, call):
            also = next((one for one in found if one.cause != Cause.STAMP), None)
            what = f"{idle}; besides, {also.what}" if also else idle
            return Diagnosis(Cause.EXPIRED, also.location if also else None, what, lost, base=base.id)
        if found:
            certain = found[0].cause != Cause.BETAS or call.by_claude
            return Diagnosis(found[0].cause, found[0].location, found[0].what, lost, certain, base=base.id)
        return _despite_an_intact_prefix(old, new, call, Diagnosis(Cause.UPSTREAM, None, "", lost, base=base.id))

    def _continues(self, call: Observed, new: Fingerprint) -> bool:
        old = self._lookups.prefix(call)
        return shared_messages(old, new) == old.message_count

    def _ranked(self, old: Fingerprint, new: Fingerprint, call: Observed, *, continues: bool) -> list[Difference]:
        """Servers differ on whether the stamp and the betas count, so what was read decides."""
        tools, static = call.static_tokens(new)
        read_the_system = (call.read or 0) > min((tools + static) / 2, static * 0.85)  # the sizes are estimates
        # Within a conversation the loss is certain, so only a read that went on into the messages clears the stamp.
        cleared = (call.read or 0) > static * 1.1 if continues else read_the_system
        found = list(differences(old, new))
        if self._stamp_is_ignored() or (call.by_claude and cleared):
            found = [one for one in found if one.cause != Cause.STAMP]
        doubtful = {"stamp": call.by_claude, "betas": read_the_system or not call.by_claude}
        return sorted(found, key=lambda one: doubtful.get(one.cause, False))

    def _stamp_is_ignored(self) -> bool:
        seen = [call for call in self._recent if call.stored_prefix is not None][-4:]
        return any(
            (later.read or 0) >= earlier.supplies > 0
            and self._lookups.prefix(later).stamp != self._lookups.prefix(earlier).stamp
            for earlier, later in pairwise(seen)
        )

    def _most_alike(self, new: Fingerprint, calls: Sequence[Observed]) -> Observed | None:
        """The call for the same model that has most of the same tools and system prompt, if that is over half."""
        blocks = {block.hash: block.size for block in (*new.shape.tools, *new.shape.system)}
        best, best_score = None, (sum(blocks.values()) // 2, False, False)
        for call in calls:
            old = self._lookups.prefix(call) if call.stored_prefix is not None else None
            if old and old.parameters["model"] == new.parameters["model"]:
                size = sum(blocks.get(block.hash, 0) for block in (*old.shape.tools, *old.shape.system))
                if (score := (size, old.shape == new.shape, old.stamp == new.stamp)) > best_score:
                    best, best_score = call, score
        return best

    def _first_request(
        self, call: Observed, new: Fingerprint, others: Sequence[Observed], least: int
    ) -> Diagnosis | None:
        """Another conversation can supply the tools and the system prompt, and no more."""
        base = self._most_alike(new, [one for one in others if one.supplies and not expiry(one, call)])
        if base is None:
            return cold(call, least, None)
        old, static = self._lookups.prefix(base), min(call.static_tokens(new)[1], base.supplies)
        found = [
            one for one in self._ranked(old, new, call, continues=False) if one.cause in ("tools", "stamp", "system")
        ]
        # Another kind of agent has tools and a role of its own, which is no fault.
        kindred = _share_tools(old, new, 0.9) and _about_as_long(old, new)
        lost = static - (call.read or 0)
        if found and kindred and lost >= least:
            what = f"compared with another conversation, {found[0].what}"
            return Diagnosis(found[0].cause, found[0].location, what, lost, estimated=True, base=base.id)
        return cold(call, least, found[0].location if found else "messages[0]", base=base.id)


def _despite_an_intact_prefix(old: Fingerprint, new: Fingerprint, call: Observed, loss: Diagnosis) -> Diagnosis:
    place, added = f"messages[{old.message_count}]", new.positions - old.positions
    if call.by_claude and added >= LOOKBACK and (old.stamp is None) == (new.stamp is None):
        what = f"one turn added {added} blocks, and the cache looks back {LOOKBACK}"
        return replace(loss, cause=Cause.LOOKBACK, location=place, what=what)
    folded = "system_in_place" in new.parameters.get("fixes", "")
    if new.system_messages > old.system_messages and not (call.by_claude or folded):
        what = "a system message was added, which the server probably moves to the front"
        return replace(loss, location=place, what=what, certain=False)
    if call.read and "disabled" not in new.parameters["thinking"] and drops_earlier_thinking(call.model):
        what = "the prefix was intact, but this model may drop earlier thinking after a new prompt"
        return replace(loss, what=what, certain=False)
    return replace(loss, what="the prefix was intact and fresh, yet the server read less")


def _is_rewind(old: Fingerprint, new: Fingerprint) -> bool:
    """A new prompt, perhaps with a system message, takes the place of the old request's last turns."""
    shared = shared_messages(old, new)
    if shared == old.message_count or new.message_count > min(old.message_count, shared + 2):
        return False
    return common_messages(old, new) <= shared + (new.message_count < old.message_count)


def _share_tools(old: Fingerprint, new: Fingerprint, part: float = 0.5) -> bool:
    before, after = ({tool.name for tool in one.shape.tools if not tool.name.startswith("mcp__")} for one in (old, new))
    return len(before & after) >= part * min(len(before), len(after))


def _about_as_long(old: Fingerprint, new: Fingerprint) -> bool:
    shorter, longer = sorted(sum(block.size for block in one.shape.system) for one in (old, new))
    return shorter >= longer * 0.8


def with_turn(finding: Diagnosis, turn: int) -> Diagnosis:
    if turn and finding.cause in ("tools", "system", "model", "parameters", "betas") and not finding.estimated:
        return replace(finding, what=f"{finding.what} after turn {turn}")
    return finding
