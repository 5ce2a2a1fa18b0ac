"""Says why a call read less than it could have. docs/diagnosis.md has the method."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import filterfalse, pairwise
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from cachepin.diagnosis import never_cached, same_conversation
from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.diagnosis.difference import EFFORT, Difference, differences, shared_messages
from cachepin.diagnosis.evidence import name_the_cause
from cachepin.diagnosis.evidence.case import Case, Requests
from cachepin.diagnosis.observed import BYTES_PER_TOKEN, Diagnosis, Observed, has_expired, shortfall
from cachepin.diagnosis.occasions import with_its_occasion
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import ONE_HOUR, cache_rules

RULES_VERSION = 6
"""Raise it with any change to what a call is found to be. Stored history is then derived again."""
REMEMBERED_CALLS = 24
_CALLS_THAT_JUDGE_THE_STAMP = 4
_CLOCK_SLACK_SECONDS = 1
"""A transcript's times are those of writing a row, not of the call itself."""
_SHRUNK = 0.6
"""A prompt below this share of the one before it has lost more than a rewind usually takes."""
_CHANGES_BEFORE_THE_MESSAGES = (Cause.TOOLS, Cause.SYSTEM, Cause.MODEL, Cause.PARAMETERS, Cause.BETAS)
_DETAILS_WITH_NO_TIME = (None, Detail.TOOL_DEFINITION, Detail.WOKEN, Detail.WHILE_COMPACTING)


class KeptWarm(NamedTuple):
    tokens: int = 0
    hour_tokens: int = 0


class Lookups(Protocol):
    def prefix(self, call: Observed) -> Fingerprint: ...

    def others(self, call: Observed) -> Sequence[Observed]:
        """Recent fingerprinted calls of any session that were answered before this one began, the latest first."""

    def linked(self, call: Observed) -> Observed | None:
        """The call whose reply this one's row hangs from, in whichever session."""

    def had_an_hour(self, call: Observed) -> bool:
        """Whether its conversation had written for an hour, up to this call."""


class Diagnoser:
    """Takes one agent's calls in order."""

    def __init__(self, lookups: Lookups, earlier: Sequence[Observed] = ()) -> None:
        self._lookups = lookups
        self._recent: deque[Observed] = deque(maxlen=REMEMBERED_CALLS)
        self._supplied: deque[int] = deque(maxlen=REMEMBERED_CALLS)
        for call in earlier:
            self._forget_other_sources_requests(call)
            self._remember(call)

    def _forget_other_sources_requests(self, call: Observed) -> None:
        """Each installation's hashes have a key of their own, so they cannot be compared."""
        if self._recent and self._recent[-1].source != call.source:
            for earlier in self._recent:
                earlier.stored_prefix = None

    def _remember(self, call: Observed) -> None:
        if call.refresh:  # it is no turn, and only renews the entry of the last one
            if call.read and self._recent and not has_expired(self._recent[-1], call):
                self._recent[-1].renewed = call.started
                self._recent[-1].was_refreshed = True
            return
        if call.lifetime is None and self._recent:
            call.lifetime = self._recent[-1].lifetime
        self._recent.append(call)
        self._supplied.append(call.supplies)

    def _seen_latest_first(self) -> list[Observed]:
        return [call for call in reversed(self._recent) if call.was_seen]

    def take(self, call: Observed) -> Diagnosis | None:
        self._forget_other_sources_requests(call)
        diagnosis = None if call.refresh else self._diagnose(call)
        if diagnosis is not None:
            base = next((earlier for earlier in self._recent if earlier.id == diagnosis.base), None)
            diagnosis = with_its_occasion(diagnosis, base, call)
        self._remember(call)
        return diagnosis

    def _diagnose(self, call: Observed) -> Diagnosis | None:
        if call.prompt is None:
            return None
        if call.compacted:
            return self._compaction(call)
        if call.read is None:
            return self._without_a_read(call)
        if not self._may_have_rebuilt(call):
            return None
        return self._compare(call) if call.was_seen else self._infer(call)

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
        assert call.read is not None and call.prompt is not None
        if call.left_much_uncached or not self._follows_the_last(call):
            return True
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

    def _follows_the_last(self, call: Observed) -> bool:
        if not call.follows:
            return True
        return bool(self._recent) and self._recent[-1].written == call.follows_written != 0

    def _base_by_its_row(self, call: Observed) -> Observed | None:
        """The call that the transcript says it goes on from, or failing that its agent's last turn."""
        linked = None if self._follows_the_last(call) else self._lookups.linked(call)
        if linked is not None:
            return linked
        for earlier in reversed(self._recent):
            may_be_a_side_request = earlier.was_seen and not earlier.in_transcript
            if not may_be_a_side_request:
                return earlier
        return self._recent[-1] if self._recent else None

    def _case(self, base: Observed, call: Observed, requests: Requests | None = None) -> Case:
        before = (earlier for earlier in reversed(self._recent) if earlier.started < base.started)
        once_had_an_hour = has_expired(base, call) and self._lookups.had_an_hour(base)
        return Case(base, call, requests, next(before, None), once_had_an_hour)

    def _compaction(self, call: Observed) -> Diagnosis:
        base = self._base_by_its_row(call)
        location = "messages[0]" if call.was_seen else None
        what = "the conversation was compacted"
        return Diagnosis(
            Cause.COMPACTION, location, what, base=base.id if base else None, evidence=Evidence.RECORDED_CHANGE
        )

    def _without_a_read(self, call: Observed) -> Diagnosis | None:
        if call.by_claude:
            return None
        requests = None
        base = None
        if call.was_seen:
            new = self._lookups.prefix(call)
            base = self._predecessor(new, self._seen_latest_first())
            if base is not None:
                requests = Requests(self._lookups.prefix(base), new, (), ())
        else:
            base = self._base_by_its_row(call)
        if base is None or base.model != call.model:
            return None
        return never_cached.where_no_read_is_reported(self._case(base, call, requests))

    def _infer(self, call: Observed) -> Diagnosis | None:
        """From the transcript, usage and timing."""
        base = self._base_by_its_row(call)
        if base is not None and base.left_much_uncached and call.left_much_uncached:
            return never_cached.with_claude(self._case(base, call))
        if base is None or not base.supplies:
            return _cold(call, None, certain=False)
        if shortfall(base, call) < call.cache_minimum:
            return None
        diagnosis = name_the_cause(self._case(base, call))
        has_shrunk = (call.prompt or 0) < (base.prompt or 0) * _SHRUNK
        if has_shrunk and diagnosis.evidence is not Evidence.VERDICT and diagnosis.cause is not Cause.MODEL:
            what = "the prompt shrank, as after a compaction"
            return Diagnosis(Cause.COMPACTION, None, what, certain=False, base=base.id)
        return diagnosis

    def _compare(self, call: Observed) -> Diagnosis | None:
        new = self._lookups.prefix(call)
        base = self._predecessor(new, self._seen_latest_first()) or self._rewritten(new)
        if base is not None:
            return self._explain(base, call, new)
        if self._recent and not self._recent[-1].was_seen and not same_conversation.is_opening(new):
            return self._infer(call)
        linked = self._lookups.linked(call) if call.follows and not self._recent else None
        if linked is not None:  # a fork, or a resumed session under a new id
            can_be_compared = linked.was_seen and linked.source == call.source
            return self._explain(linked, call, new) if can_be_compared else self._infer(call)
        others = self._lookups.others(call)
        base = self._predecessor(new, others)
        if base is None or (same_conversation.is_opening(new) and has_expired(base, call)):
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
            common = same_conversation.messages_in_common(old, new)
            if common > most:
                best = call
                most = common
        return best

    def _rewritten(self, new: Fingerprint) -> Observed | None:
        """The agent's last turn, where the new request goes on from it under another first message."""
        for call in self._seen_latest_first():
            old = self._lookups.prefix(call)
            if same_conversation.is_same_agent(old, new):
                return call if same_conversation.goes_on_under_another_opening(old, new) else None
        return None

    def _explain(self, base: Observed, call: Observed, new: Fingerprint) -> Diagnosis | None:
        is_uncached = base.left_much_uncached and call.left_much_uncached
        ran_side_by_side = base.answered > call.started + _CLOCK_SLACK_SECONDS
        if ran_side_by_side or (shortfall(base, call) < call.cache_minimum and not is_uncached):
            return None
        old = self._lookups.prefix(base)
        # Within a conversation the loss is certain, so only a read that went on into the messages clears the stamp.
        requests = self._compared(old, new, call, read_past_the_stamp=call.read_into_the_messages(new))
        case = self._case(base, call, requests)
        if is_uncached:
            return never_cached.with_claude(case)
        for difference in requests.differences:
            if difference.cause is Cause.COMPACTION:
                return replace(case.diagnosis(difference), evidence=Evidence.REQUESTS)
        if same_conversation.is_rewind(old, new):
            return self._explain_rewind(call, new)
        return name_the_cause(case)

    def _explain_rewind(self, call: Observed, new: Fingerprint) -> Diagnosis | None:
        """The turns that were given up are no loss, so the call is compared with the last one that was kept."""
        for earlier in self._seen_latest_first():
            if same_conversation.continues(self._lookups.prefix(earlier), new):
                return self._explain(earlier, call, new)
        return _cold(call, None)

    def _compared(self, old: Fingerprint, new: Fingerprint, call: Observed, *, read_past_the_stamp: bool) -> Requests:
        """Servers differ on whether the stamp and the betas count, so what was read decides."""
        found = list(differences(old, new))
        if self._stamp_is_ignored() or (call.by_claude and read_past_the_stamp):
            found = [difference for difference in found if difference.cause is not Cause.STAMP]
        if not call.by_claude:
            found = [difference for difference in found if difference.cause is not Cause.LIFETIME]

        def is_doubtful(difference: Difference) -> bool:
            if difference.cause is Cause.BETAS:
                return call.read_the_system_prompt(new) or not call.by_claude
            if difference.location == EFFORT:
                return cache_rules(call.model).survives_a_change_of_effort
            return difference.cause is Cause.STAMP and bool(call.by_claude)

        return Requests(old, new, list(filterfalse(is_doubtful, found)), list(filter(is_doubtful, found)))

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
            if old.shape == new.shape and old.stamp == new.stamp:
                break  # none is more alike
        return best

    def _first_request(self, call: Observed, new: Fingerprint, others: Sequence[Observed]) -> Diagnosis | None:
        """Another conversation can supply the tools and the system prompt, and no more."""
        alive = [other for other in others if other.supplies and not has_expired(other, call)]
        base = self._most_alike(new, alive)
        if base is None:
            return _cold(call, None)
        old = self._lookups.prefix(base)
        requests = self._compared(old, new, call, read_past_the_stamp=call.read_the_system_prompt(new))
        ranked = (*requests.differences, *requests.doubtful)
        found = [one for one in ranked if one.cause in (Cause.TOOLS, Cause.STAMP, Cause.SYSTEM)]
        if not found:
            return _cold(call, "messages[0]", base=base.id)
        first = found[0]
        lost = min(call.static_tokens(new), base.supplies) - (call.read or 0)
        # Another kind of agent has tools and a role of its own, which is no fault.
        if lost < call.cache_minimum or not same_conversation.is_same_kind_of_agent(old, new):
            return _cold(call, first.location, base=base.id)
        what = f"compared with another conversation, {first.what}"
        return Diagnosis(
            first.cause,
            first.location,
            what,
            lost,
            estimated=True,
            base=base.id,
            evidence=Evidence.REQUESTS,
            detail=first.detail,
        )


def _cold(call: Observed, location: str | None, *, certain: bool = True, base: int | None = None) -> Diagnosis | None:
    if call.supplies - (call.read or 0) < call.cache_minimum:
        return None
    evidence = Evidence.REQUESTS if certain else Evidence.NONE
    return Diagnosis(
        Cause.COLD, location, "no recent request held this prefix", certain=certain, base=base, evidence=evidence
    )


def with_turn(diagnosis: Diagnosis, turn: int) -> Diagnosis:
    """Says when it happened, where the location does not."""
    if turn == 0 or diagnosis.estimated or diagnosis.detail not in _DETAILS_WITH_NO_TIME:
        return diagnosis
    if diagnosis.cause not in _CHANGES_BEFORE_THE_MESSAGES:
        return diagnosis
    return replace(diagnosis, what=f"{diagnosis.what} after turn {turn}")
