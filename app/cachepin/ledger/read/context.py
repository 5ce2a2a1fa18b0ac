"""The contexts of main conversations, and the fixed part that each request begins with."""

from typing import NamedTuple

from cachepin.diagnosis.observed import BYTES_PER_TOKEN
from cachepin.ledger.columns import select
from cachepin.ledger.fingerprints import StoredParts
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.context import Request, fixed_sizes

_TURNS = f"""FROM calls WHERE agent = '{MAIN}' AND status < 300 AND NOT extra AND prompt > 0
    AND request_class IS NOT '{AUXILIARY}'"""
_REQUESTS = f"SELECT prompt, read, output, creation, creation_1h, {TARIFF} {_TURNS} AND session = ? ORDER BY started"


class _Turn(PricedRow, gc=False):
    prompt: int
    read: int | None
    output: int | None
    creation: int | None
    creation_1h: int


def requests_of(ledger: LedgerReader, session: str) -> list[Request]:
    requests = []
    lifetime = Lifetime.SHORT
    for turn in select(ledger.db, _Turn, _REQUESTS, (session,)):
        if turn.creation:
            lifetime = Lifetime.LONG if turn.creation_1h else Lifetime.SHORT
        rates = None if turn.read is None else ledger.prices.rates(turn.tariff)
        requests.append(Request(turn.prompt, turn.read or 0, turn.output or 0, rates, lifetime))
    return requests


class FixedPart(NamedTuple):
    name: str
    tokens: int
    """An estimate from its size."""


def fixed_parts(ledger: LedgerReader, session: str) -> list[FixedPart]:
    """Of its latest request that was seen. Empty where none was."""
    query = f"SELECT prefix {_TURNS} AND session = ? AND prefix NOT NULL ORDER BY started DESC LIMIT 1"
    found = ledger.db.execute(query, (session,)).fetchone()
    if found is None:
        return []
    sizes = fixed_sizes(StoredParts(ledger.db).load(found[0]).shape)
    return [FixedPart(name, size // BYTES_PER_TOKEN) for name, size in sizes.items() if size]
