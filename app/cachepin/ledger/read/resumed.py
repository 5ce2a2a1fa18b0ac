"""What the ledger knows of a conversation that is being resumed, beyond what the client tells."""

from cachepin.ledger.columns import select
from cachepin.ledger.derive.sums import CONVERSATION
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import LIFETIME, TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN

_CALLS = f"FROM calls WHERE {CONVERSATION}"
_OWN_CALLS = f"{_CALLS} AND request_class IS NOT '{AUXILIARY}'"
_PAST = f"""SELECT {TARIFF},
    (SELECT max(started) {_CALLS} AND refresh AND read > 0) AS refreshed,
    (SELECT {LIFETIME} {_OWN_CALLS} AND creation > later_writes ORDER BY started DESC LIMIT 1) AS lifetime,
    (SELECT read + creation {_OWN_CALLS} AND read + creation > 0 ORDER BY started LIMIT 1) AS first_tokens
    {_OWN_CALLS} AND output > 0 ORDER BY started DESC LIMIT 1"""


class Past(PricedRow):
    """The tariff is that of its last request."""

    refreshed: float | None
    lifetime: int | None
    first_tokens: int | None


def past_of(ledger: LedgerReader, session: str) -> Past | None:
    return next(select(ledger.db, Past, _PAST, {"session": session, "agent": MAIN}), None)
