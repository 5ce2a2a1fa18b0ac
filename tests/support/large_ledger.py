"""A ledger of a million calls."""

import time

from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage

YEAR = 365 * 86400


def fill(home):
    """A year of 4,950 sessions with a subagent each, and one of 10,000 requests. One call in 50 is a rebuild."""
    now, writer = time.time(), LedgerWriter(home)
    sessions = [(f"s{n}", now - YEAR * (n + 20) / 4970, 200) for n in range(4950)] + [("long", now - 50_500, 10_000)]
    with writer.transaction() as db:
        for name, start, count in sessions:
            observations = Observations()
            for turn in range(count):
                size = 30_000 + turn % 150 * 900
                read = (size - 900) * bool(turn % 50)
                fields = {"session": name, "started": start + turn * 5, "agent": "a" if turn % 200 >= 150 else "main"}
                fields |= {"model": "claude-sonnet-4-6", "message_id": f"{name}-{turn}"}
                usage = Usage(3, read, size - read, 0, 100, size + 3)
                observations.add_from_a_transcript(Exchange(on_wire=False, usage=usage, **fields))
            observations.store(db)
        derive(db)
    writer.close()
