"""Notices what changes between the turns of a conversation: its betas, and stamp fields that we do not pin."""

from dataclasses import dataclass

from cachepin.fixes.beta_tokens import tokens_of
from cachepin.fixes.conversations import ConversationKey, ConversationMemory
from cachepin.fixes.pin_stamp import is_pinned


@dataclass(frozen=True)
class Drift:
    betas: str | None = None
    """Such as "+added -removed"."""
    stamp_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Turn:
    betas: set[str]
    stamp: dict[str, str]


class DriftWatch:
    def __init__(self) -> None:
        self._last_turns: ConversationMemory[_Turn] = ConversationMemory()

    def see(self, conversation: ConversationKey, header: str, stamp: dict[str, str]) -> Drift:
        old = self._last_turns.get(conversation)
        new = _Turn(set(tokens_of(header)), stamp)
        self._last_turns.put(conversation, new)
        if old is None:
            return Drift()
        changes = [f"+{token}" for token in sorted(new.betas - old.betas)]
        changes += [f"-{token}" for token in sorted(old.betas - new.betas)]
        unpinned = [name for name in new.stamp | old.stamp if not is_pinned(name)]
        varied = tuple(name for name in unpinned if new.stamp.get(name) != old.stamp.get(name))
        return Drift(" ".join(changes) or None, varied)
