"""The main conversations whose cache is warm, and what can be done for each from outside."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from cachepin.claude_code.changes.companion_limits import companion_limits
from cachepin.claude_code.settings.combined import Settings
from cachepin.ledger.read.limits import limits_of_session
from cachepin.ledger.read.live import latest_turn
from cachepin.ledger.read.reader import LedgerReader
from cachepin.messages.caller import MAIN
from cachepin.messages.versions import is_between
from cachepin.operations.titles import session_title
from cachepin.savings.actions.compact import COMPACT, tokens_saved
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.before_reset import BeforeReset, expiry_before_reset
from cachepin.usage.health import LiveCache
from cachepin.usage.report import SessionReport


class LiveSession(NamedTuple):
    id: str
    title: str
    project: str
    tokens: int
    cache: LiveCache
    can_keep_warm: bool = False
    can_compact: bool = False
    before_reset: BeforeReset | None = None


def live_sessions(
    ledger: LedgerReader, caches: Sequence[LiveCache], sessions: Sequence[SessionReport]
) -> list[LiveSession]:
    """In the order of the `sessions`."""
    now = time.time()
    main_caches = {cache.session: cache for cache in caches if cache.agent == MAIN}
    has_companions = any(cache.has_companion for cache in main_caches.values())
    may_send = has_companions and companion_limits(Settings.read(None), None).may_keep_warm
    limits_of = limits_of_session(ledger)
    found = []
    for session in sessions:
        cache = main_caches.get(session.id)
        if cache is None:
            continue
        one = LiveSession(session.id, session_title(session), session.project_name, cache.tokens, cache)
        turn = latest_turn(ledger, cache)
        if turn is not None:
            limits = limits_of(session.id)
            can_send = may_send and cache.has_companion and all(limit.used < 1 for limit in limits)
            would_shrink = turn.state.is_between_turns and tokens_saved(turn.state) > 0
            one = one._replace(
                can_keep_warm=can_send and is_between(turn.client, REFRESH.first_client, "999"),
                can_compact=can_send and would_shrink and is_between(turn.client, COMPACT.first_client, "999"),
                before_reset=expiry_before_reset(turn.state, limits, now),
            )
        found.append(one)
    return found
