"""The actions, one to a file, and the choice among them. The service and the replay both make it here."""

from collections.abc import Sequence
from typing import NamedTuple

from cachepin.savings.actions.action import Action
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.learned import Learned
from cachepin.savings.state import State

ACTIONS = (REFRESH, COMPACT)

LAST_SECONDS = 5
"""With less than this left, the cache may be gone by the time that a request arrives."""
EARLY_SECONDS = 1
"""A timer may fire a moment before its time."""


class Decision(NamedTuple):
    action: Action
    gain_usd: float


def decide(state: State, learned: Learned, actions: Sequence[Action]) -> Decision | None:
    """Of those that are due, the one with the best gain."""
    best = None
    for action, due_in in _coming(state, learned, actions):
        gain = action.gain(state, learned) if due_in <= EARLY_SECONDS else None
        if gain is not None and (best is None or gain > best.gain_usd):
            best = Decision(action, gain)
    return best


def next_decision_in(state: State, learned: Learned, actions: Sequence[Action]) -> float | None:
    """In how many seconds another action is due."""
    return min((due_in for _, due_in in _coming(state, learned, actions) if due_in > EARLY_SECONDS), default=None)


def is_due(state: State, learned: Learned, actions: Sequence[Action]) -> bool:
    return any(due_in <= EARLY_SECONDS for _, due_in in _coming(state, learned, actions))


def _coming(state: State, learned: Learned, actions: Sequence[Action]) -> list[tuple[Action, float]]:
    if state.situation is None or state.seconds_left < LAST_SECONDS:
        return []
    possible = [(action, action.due_in(state, learned)) for action in actions if action.obstacle(state) is None]
    return [(action, due_in) for action, due_in in possible if due_in is not None]
