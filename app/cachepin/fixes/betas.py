"""Keeps a conversation's beta header steady."""

from dataclasses import dataclass
from typing import Literal

from cachepin.fixes.beta_tokens import features, follows_client, tokens_of
from cachepin.fixes.conversations import ConversationKey, ConversationMemory
from cachepin.messages.body import RequestBody, decode

BetaMode = Literal["pass", "set-match", "hold"]
"""The values of the option `betas`."""
TITLE = "Stabilize beta header"
HELP = "Sends a conversation's first accepted betas on every turn, except those that the request needs or that bill."
_REFUSALS = (400, 401, 403)


@dataclass(frozen=True)
class _Snapshot:
    header: str
    body_fields: frozenset[str]


@dataclass(frozen=True)
class BetaChoice:
    header: str
    """What to send."""
    conversation: ConversationKey
    own: _Snapshot
    replaces_snapshot: bool
    may_retry: bool = False

    def retry_after(self, status: int) -> "BetaChoice | None":
        """The client's own header, where the upstream may have refused ours."""
        if self.may_retry and status in _REFUSALS:
            return BetaChoice(self.own.header, self.conversation, self.own, replaces_snapshot=True)
        return None


class BetaStabilizer:
    def __init__(self) -> None:
        self._snapshots: ConversationMemory[_Snapshot] = ConversationMemory()

    def choose(self, mode: BetaMode, conversation: ConversationKey, header: str, body: RequestBody) -> BetaChoice:
        own = _Snapshot(header, frozenset(body.fields))
        held = self._snapshots.get(conversation)
        as_it_came = BetaChoice(header, conversation, own, replaces_snapshot=True)
        if held is None or (mode == "hold" and not own.body_fields <= held.body_fields):
            return as_it_came
        sent = tokens_of(header)
        kept = tokens_of(held.header)
        if set(sent) == set(kept):
            chosen = held.header
        elif mode == "hold":
            present = set(features(decode(body.raw)))
            free = {token for token in set(sent) ^ set(kept) if follows_client(token, present)}
            tokens = [token for token in kept if token not in free] + [token for token in sent if token in free]
            chosen = ",".join(tokens) if free else held.header
        else:
            return as_it_came
        may_retry = mode == "hold" and chosen != header
        return BetaChoice(chosen, conversation, own, replaces_snapshot=False, may_retry=may_retry)

    def answered(self, choice: BetaChoice, status: int) -> None:
        if choice.replaces_snapshot and status < 300:
            self._snapshots.put(choice.conversation, choice.own)
