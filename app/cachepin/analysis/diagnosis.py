"""Says why a call read less than it could have. docs/diagnosis.md has the method."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from cachepin.analysis import kinship
from cachepin.analysis.causes import Cause
from cachepin.analysis.difference import Difference, differences, shared_messages
from cachepin.analysis.inference import cold, describe_expiry, has_expired, infer, shortfall
from cachepin.analysis.observed import BYTES_PER_TOKEN, Diagnosis, Observed
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import LOOKBACK, ONE_HOUR, cache_rules

RULES_VERSION = 3
"""Raise it with any change to what a call is found to be. Stored history is then derived again."""
REMEMBERED_CALLS = 24
_CALLS_THAT_JUDGE_THE_STAMP = 4
_CLOCK_SLACK_SECONDS = 1
"""A transcript's times are those of writing a row, not of the call itself."""
_CHANGES_BEFORE_THE_MESSAGES = (Cause.TOOLS, Cause.SYSTEM, Cause.MODEL, Cause.PARAMETERS, Cause.BETAS)


class KeptWarm(NamedTuple):
    tokens: int = 0
    hour_tokens: int = 0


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
        if call.refresh:  # it is no turn, and only renews the entry of the last one
            if call.read and self._recent and not has_expired(self._recent[-1], call):
                self._recent[-1].renewed = call.started
            return
        if call.lifetime is None and self._recent:
            call.lifetime = self._recent[-1].lifetime
        self._recent.append(call)
        self._supplied.append(call.supplies)

    def _seen_latest_first(self) -> list[Observed]:
        return [call for call in reversed(self._recent) if call.was_seen]

    def take(self, call: Observed) -> Diagnosis | None:
        diagnosis = None
        if not call.refresh and self._may_have_rebuilt(call):
            diagnosis = self._compare(call) if call.was_seen else self._infer(call)
        self._remember(call)
        return diagnosis

    def kept_warm(self, call: Observed) -> KeptWarm:
        """What the call read that would have expired without our refreshes. Ask before `take`."""
        base = self._recent[-1] if self._recent else None
        if call.refresh or base is None or base.renewed == base.started:
            return KeptWarm()
        would_have_expired = has_expired(replace(base, renewed=base.started), call)
        if not would_have_expired or has_expired(base, call):
            return KeptWarm()
        tokens = min(call.read or 0, base.supplies)
        return KeptWarm(tokens, tokens if base.lifetime == ONE_HOUR else 0)

    def _may_have_rebuilt(self, call: Observed) -> bool:
        """Most calls read nearly all that they could, and need no explaining."""
        if call.read is None or call.prompt is None:
            return False
        readable = min(call.prompt, max(self._supplied, default=call.prompt))
        return readable - call.read >= call.cache_minimum or call.read < call.prompt / 2

    def reusable(self, call: Observed) -> int:
        """An estimate of what a server that reports no cache use could have reused. Ask before `take`."""
        new = self._lookups.prefix(call)
        own = self._seen_latest_first()
        base = self._predecessor(new, own) or self._most_alike(new, [*own, *self._lookups.others(call)])
        if base is None:
            return 0
        old = self._lookups.prefix(base)
        static = base.static_tokens(old)
        causes = [one.cause for one in differences(old, new) if one.cause not in (Cause.BETAS, Cause.PARAMETERS)]
        if not causes or causes[0] in (Cause.HISTORY, Cause.COMPACTION):
            whole = base.prompt or (old.size or 0) // BYTES_PER_TOKEN
            tokens = static + (whole - static) * shared_messages(old, new) // max(old.message_count, 1)
        elif causes[0] is Cause.SYSTEM:
            tokens = base.tool_tokens(old)
        else:
            tokens = 0
        return max(0, min(tokens, call.prompt or tokens))

    def _infer(self, call: Observed) -> Diagnosis | None:
        for earlier in reversed(self._recent):
            may_be_a_side_request = earlier.was_seen and not earlier.in_transcript
            if not may_be_a_side_request:
                return infer(earlier, call)
        return infer(self._recent[-1] if self._recent else None, call)

    def _compare(self, call: Observed) -> Diagnosis | None:
        new = self._lookups.prefix(call)
        base = self._predecessor(new, self._seen_latest_first()) or self._rewritten(new)
        if base is not None:
            return self._explain(base, call, new)
        if self._recent and not self._recent[-1].was_seen and not kinship.is_opening(new):
            return self._infer(call)
        others = self._lookups.others(call)
        base = self._predecessor(new, others)  # a fork, or a resumed session under a new id
        if base is None or (kinship.is_opening(new) and has_expired(base, call)):
            return self._first_request(call, new, others)
        return self._explain(base, call, new)

    def _predecessor(self, new: Fingerprint, latest_first: Iterable[Observed]) -> Observed | None:
        """The latest of the calls that have most messages in common with the new request."""
        best = None
        most = 0
        for call in latest_first:
            old = self._lookups.prefix(call)
            if old.message_count <= most:
                continue
            common = kinship.messages_in_common(old, new)
            if common > most:
                best = call
                most = common
        return best

    def _rewritten(self, new: Fingerprint) -> Observed | None:
        """The agent's last turn, where the new request goes on from it under another first message."""
        for call in self._seen_latest_first():
            old = self._lookups.prefix(call)
            if kinship.is_same_agent(old, new):
                return call if kinship.goes_on_under_another_opening(old, new) else None
        return None

    def _explain(self, base: Observed, call: Observed, new: Fingerprint) -> Diagnosis | None:
        lost = shortfall(base, call)
        ran_side_by_side = base.answered > call.started + _CLOCK_SLACK_SECONDS
        if lost < call.cache_minimum or ran_side_by_side:
            return None
        old = self._lookups.prefix(base)
        # Within a conversation the loss is certain, so only a read that went on into the messages clears the stamp.
        found = self._ranked(old, new, call, read_past_the_stamp=call.read_into_the_messages(new))
        for difference in found:
            if difference.cause is Cause.COMPACTION:
                return Diagnosis(difference.cause, difference.location, difference.what, base=base.id)
        if kinship.is_rewind(old, new):
            return self._explain_rewind(call, new)
        if has_expired(base, call):
            return _expiry(base, call, found)
        if not found:
            return _despite_an_intact_prefix(base, old, call, new)
        first = found[0]
        certain = first.cause is not Cause.BETAS or call.by_claude
        return Diagnosis(first.cause, first.location, first.what, lost, certain, base=base.id)

    def _explain_rewind(self, call: Observed, new: Fingerprint) -> Diagnosis | None:
        """The turns that were given up are no loss, so the call is compared with the last one that was kept."""
        for earlier in self._seen_latest_first():
            if kinship.continues(self._lookups.prefix(earlier), new):
                return self._explain(earlier, call, new)
        return cold(call, None)

    def _ranked(
        self, old: Fingerprint, new: Fingerprint, call: Observed, *, read_past_the_stamp: bool
    ) -> list[Difference]:
        """Servers differ on whether the stamp and the betas count, so what was read decides."""
        found = list(differences(old, new))
        if self._stamp_is_ignored() or (call.by_claude and read_past_the_stamp):
            found = [difference for difference in found if difference.cause is not Cause.STAMP]
        doubtful = set()
        if call.by_claude:
            doubtful.add(Cause.STAMP)
        if call.read_the_system_prompt(new) or not call.by_claude:
            doubtful.add(Cause.BETAS)
        return sorted(found, key=lambda difference: difference.cause in doubtful)

    def _stamp_is_ignored(self) -> bool:
        """Whether a recent call read everything although its stamp had changed."""
        for later, earlier in pairwise(self._seen_latest_first()[:_CALLS_THAT_JUDGE_THE_STAMP]):
            read_everything = earlier.supplies > 0 and (later.read or 0) >= earlier.supplies
            if read_everything and self._lookups.prefix(later).stamp != self._lookups.prefix(earlier).stamp:
                return True
        return False

    def _most_alike(self, new: Fingerprint, calls: Sequence[Observed]) -> Observed | None:
        """The call for the same model that has most of the same tools and system prompt, if that is over half."""
        sizes = {block.hash: block.size for block in (*new.shape.tools, *new.shape.system)}
        best = None
        best_score = (sum(sizes.values()) // 2, False, False)
        for call in calls:
            old = self._lookups.prefix(call)
            if old.parameters["model"] != new.parameters["model"]:
                continue
            shared_size = sum(sizes.get(block.hash, 0) for block in (*old.shape.tools, *old.shape.system))
            score = (shared_size, old.shape == new.shape, old.stamp == new.stamp)
            if score > best_score:
                best = call
                best_score = score
        return best

    def _first_request(self, call: Observed, new: Fingerprint, others: Sequence[Observed]) -> Diagnosis | None:
        """Another conversation can supply the tools and the system prompt, and no more."""
        alive = [other for other in others if other.supplies and not has_expired(other, call)]
        base = self._most_alike(new, alive)
        if base is None:
            return cold(call, None)
        old = self._lookups.prefix(base)
        ranked = self._ranked(old, new, call, read_past_the_stamp=call.read_the_system_prompt(new))
        found = [one for one in ranked if one.cause in (Cause.TOOLS, Cause.STAMP, Cause.SYSTEM)]
        if not found:
            return cold(call, "messages[0]", base=base.id)
        first = found[0]
        lost = min(call.static_tokens(new), base.supplies) - (call.read or 0)
        # Another kind of agent has tools and a role of its own, which is no fault.
        if lost < call.cache_minimum or not kinship.is_same_kind_of_agent(old, new):
            return cold(call, first.location, base=base.id)
        what = f"compared with another conversation, {first.what}"
        return Diagnosis(first.cause, first.location, what, lost, estimated=True, base=base.id)


def _expiry(base: Observed, call: Observed, found: list[Difference]) -> Diagnosis:
    diagnosis = Diagnosis(Cause.EXPIRED, None, describe_expiry(base, call), shortfall(base, call), base=base.id)
    for difference in found:
        if difference.cause is not Cause.STAMP:
            what = f"{diagnosis.what}; besides, {difference.what}"
            return replace(diagnosis, location=difference.location, what=what)
    return diagnosis


def _despite_an_intact_prefix(base: Observed, old: Fingerprint, call: Observed, new: Fingerprint) -> Diagnosis:
    lost = shortfall(base, call)
    location = f"messages[{old.message_count}]"
    added = new.positions - old.positions
    if call.by_claude and added >= LOOKBACK and old.on_wire == new.on_wire:
        what = f"one turn added {added} blocks, and the cache looks back {LOOKBACK}"
        return Diagnosis(Cause.LOOKBACK, location, what, lost, base=base.id)
    kept_in_place = call.by_claude or "system_in_place" in new.parameters.get("fixes", "")
    if new.system_messages > old.system_messages and not kept_in_place:
        what = "a system message was added, which the server probably moves to the front"
        return Diagnosis(Cause.UPSTREAM, location, what, lost, certain=False, base=base.id)
    thinks = "disabled" not in new.parameters["thinking"]
    if call.read and thinks and cache_rules(call.model).drops_earlier_thinking:
        what = "the prefix was intact, but this model may drop earlier thinking after a new prompt"
        return Diagnosis(Cause.UPSTREAM, None, what, lost, certain=False, base=base.id)
    what = "the prefix was intact and fresh, yet the server read less"
    return Diagnosis(Cause.UPSTREAM, None, what, lost, base=base.id)


def with_turn(diagnosis: Diagnosis, turn: int) -> Diagnosis:
    """Says when it happened, where the location does not."""
    if turn == 0 or diagnosis.estimated or diagnosis.cause not in _CHANGES_BEFORE_THE_MESSAGES:
        return diagnosis
    return replace(diagnosis, what=f"{diagnosis.what} after turn {turn}")
