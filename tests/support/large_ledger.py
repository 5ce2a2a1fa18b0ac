"""A ledger of a million calls."""

import time

import xxhash

from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage

YEAR = 365 * 86400


def fill(home, count=4950, calls=200, *, with_a_long_one=True):
    """A year of 4,950 sessions with a subagent each, and one of 10,000 requests. One call in 50 is a rebuild."""
    now, writer = time.time(), LedgerWriter(home)
    sessions = [(f"s{n}", now - YEAR * (n + 20) / (count + 20), calls) for n in range(count)]
    sessions += [("long", now - 50_500, 10_000)] * with_a_long_one
    with writer.transaction() as db:
        for name, start, count in sessions:
            observations = Observations()
            for turn in range(count):
                size = 30_000 + turn % 150 * 900
                read = (size - 900) * bool(turn % 50)
                fields = {"session": name, "started": start + turn * 5, "agent": "a" if turn % 200 >= 150 else "main"}
                fields |= {
                    "model": "claude-sonnet-4-6",
                    "message_id": xxhash.xxh3_64_hexdigest(f"{name}-{turn}".encode()),
                }
                usage = Usage(3, read, size - read, 0, 100, size + 3)
                observations.add_from_a_transcript(Exchange(on_wire=False, usage=usage, **fields))
            observations.store(db)
        derive(db)
    writer.close()
