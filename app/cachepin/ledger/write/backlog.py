"""What the service has seen and not yet stored. If it has to end, that waits in a file for the next writer."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from cachepin.config.files import load_json, write_atomically
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.exchange import AgentFacts, Exchange, SessionFacts, SubscriptionUse
from cachepin.messages.listing import Listing, Use
from cachepin.pricing.formatting import counted

VERSION = 1
_SUFFIX_OF_A_LOSS = ".lost-calls"
_IS_STORED = "SELECT 1 FROM calls WHERE session = ? AND agent = ? AND started = ? AND on_wire"


class Seen(msgspec.Struct, omit_defaults=True):
    """By the proxy or the companion. Unlike rows, it does not depend on the ledger's format."""

    wire_calls: list[Exchange] = []
    companion_calls: list[Exchange] = []
    sessions: list[SessionFacts] = []
    agents: list[AgentFacts] = []
    listings: list[Listing] = []
    uses: list[Use] = []
    plan_use: list[tuple[SubscriptionUse, float, str | None]] = []
    """With its time and its session."""
    session_ends: list[tuple[str, float]] = []

    def as_observations(self) -> Observations:
        observations = Observations()
        for call in self.wire_calls:
            observations.add_from_the_wire(call)
        for call in self.companion_calls:
            observations.add_from_the_companion(call)
        observations.sessions += self.sessions
        observations.agents += self.agents
        observations.listings += self.listings
        observations.uses += self.uses
        for use, moment, session in self.plan_use:
            observations.add_plan_use(use, moment, session)
        for session, moment in self.session_ends:
            observations.add_session_end(session, moment)
        return observations


class _Backlog(msgspec.Struct):
    version: int
    seen: list[Seen]


def save_backlog(home: Home, seen: Sequence[Seen]) -> None:
    """On a full disk, only the number of calls is left, as the name of an empty file. Raises CachepinError."""
    now = time.time_ns()
    try:
        write_atomically(home.root / f"backlog-{now}.json", msgspec.json.encode(_Backlog(VERSION, list(seen))))
    except OSError as error:
        calls = sum(len(one.wire_calls) + len(one.companion_calls) for one in seen)
        with suppress(OSError):
            (home.root / f"{now}-{calls}{_SUFFIX_OF_A_LOSS}").touch()
        raise CachepinError(f"{counted(calls, 'call')} could not be saved: {error.strerror}.") from None


def store_backlog(home: Home, writer: LedgerWriter) -> str | None:
    """Gives a warning, once, of calls that were lost. Raises CachepinError."""
    for path in sorted(home.root.glob("backlog-*.json")):
        backlog = load_json(path, _Backlog, version=VERSION)
        with writer.transaction() as db:
            for seen in backlog.seen if backlog else ():
                _without_stored_calls(db, seen).as_observations().store(db)
        path.unlink(missing_ok=True)
    lost = 0
    for path in home.root.glob(f"*-*[0-9]{_SUFFIX_OF_A_LOSS}"):
        with suppress(OSError, ValueError):
            lost += int(path.stem.rpartition("-")[2])
            path.unlink()
    if not lost:
        return None
    return f"The service ended on a full disk, and lost {counted(lost, 'call')}. Those in a transcript still count."


def _without_stored_calls(db: sqlite3.Connection, seen: Seen) -> Seen:
    """A kill may come before the file is deleted. The ledger itself knows a companion's call by its id."""
    new = [
        call
        for call in seen.wire_calls
        if not db.execute(_IS_STORED, (call.session, call.agent, call.started)).fetchone()
    ]
    return msgspec.structs.replace(seen, wire_calls=new)
