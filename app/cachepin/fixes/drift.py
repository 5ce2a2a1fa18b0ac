"""Notices what changes between the turns of a conversation: its betas, and stamp fields that we do not pin."""

from dataclasses import dataclass

from cachepin.fixes.beta_tokens import tokens_of
from cachepin.fixes.conversations import Conversation, ConversationMemory

_PINNED = ("cch", "cc_version")


@dataclass(frozen=True)
class Drift:
    betas: str | None = None
    """Such as "+added -removed"."""
    stamp_fields: tuple[str, ...] = ()


class DriftWatch:
    def __init__(self) -> None:
        self._last: ConversationMemory[tuple[set[str], dict[str, str]]] = ConversationMemory()

    def see(self, conversation: Conversation, header: str, stamp: dict[str, str]) -> Drift:
        betas, last = set(tokens_of(header)), self._last.get(conversation)
        self._last.put(conversation, (betas, stamp))
        if last is None:
            return Drift()
        old_betas, old_stamp = last
        changes = [f"+{token}" for token in sorted(betas - old_betas)]
        changes += [f"-{token}" for token in sorted(old_betas - betas)]
        varied = (name for name in stamp | old_stamp if name not in _PINNED and stamp.get(name) != old_stamp.get(name))
        return Drift(" ".join(changes) or None, tuple(varied))
