"""Whether a session's calls to Claude were billed, or covered by a subscription."""

import sqlite3
from collections import defaultdict
from functools import cached_property

from cachepin.messages.exchange import SessionFacts
from cachepin.servers.server import Billing, billing_of_login

_CLOUDS = ("bedrock", "vertex", "foundry")
_LOGINS = """SELECT DISTINCT credential,
    (SELECT source FROM main.calls WHERE calls.session = sessions.session LIMIT 1) FROM sessions
    WHERE credential NOT NULL AND EXISTS (SELECT 1 FROM main.calls WHERE calls.session = sessions.session)"""
_HAS_SEEN_A_LIMIT = "SELECT 1 FROM plan_use LIMIT 1"


class Logins:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def billing_of(self, session: SessionFacts, source: str | None) -> Billing | None:
        """Older transcripts do not name the login. It is then the only kind that their source is known to use."""
        if any(cloud in (session.provider or "").lower() for cloud in _CLOUDS):
            return Billing.BY_THE_TOKEN
        if session.credential:
            return billing_of_login(session.credential)
        kinds = self._kinds_by_source[source]
        return next(iter(kinds)) if len(kinds) == 1 else None

    @cached_property
    def _kinds_by_source(self) -> dict[str | None, set[Billing | None]]:
        kinds: dict[str | None, set[Billing | None]] = defaultdict(set)
        for credential, source in self._db.execute(_LOGINS):
            kinds[source].add(billing_of_login(credential))
        if self._db.execute(_HAS_SEEN_A_LIMIT).fetchone():
            kinds[None].add(Billing.BY_SUBSCRIPTION)
        return kinds
