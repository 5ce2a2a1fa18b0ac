"""The receipts of this installation's own steps."""

import time
from collections.abc import Iterator

from cachepin.ledger.columns import select
from cachepin.ledger.derive.sums import CONVERSATION, Sum
from cachepin.ledger.read.lean import lean_receipt
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, COMPACTION
from cachepin.messages.exchange import CLIENT_LEFT
from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.compaction_receipts import CompactionReceipt, Request, Role, receipts_of
from cachepin.savings.receipts import MOST_JUDGED, Receipt, compact_receipt, keep_warm_receipt, reason_to_pause
from cachepin.usage.totals import Totals

_IS_OURS = f"request_class = '{COMPACTION}' AND expected_gain_usd NOT NULL AND source IS NULL"
_COMPACTED = f"""SELECT session, agent FROM calls WHERE {_IS_OURS} AND started >= ?
    AND EXISTS (SELECT 1 FROM sums WHERE sums.session = calls.session)  -- which the reader may keep to some
    GROUP BY session, agent ORDER BY max(started) DESC LIMIT ?"""
_CALLS = f"""SELECT started, request_class, refresh, waiting, compacted, expected_gain_usd, client_compacts_above,
    {_IS_OURS} AS is_ours, by_companion OR in_transcript AS is_known_to_the_client,
    status < 300 AND NOT unfinished AND output > 0 AS is_finished,
    ifnull(prompt, 0) AS prompt, ifnull(input, 0) AS input, ifnull(read - later_reads, 0) AS read,
    ifnull(creation - later_writes, 0) AS creation, creation_1h, ifnull(output, 0) AS output, {TARIFF}
    FROM calls WHERE {CONVERSATION} AND NOT extra
    AND (status < 300 AND prompt > 0 OR {_IS_OURS} AND (status < 300 OR status = {CLIENT_LEFT})) ORDER BY started"""
_EVERY = -1
_CONVERSATIONS_FOR_THE_BRAKE = 2 * MOST_JUDGED
"""Some of the latest are still too young."""


class _Call(PricedRow, gc=False):
    started: float
    request_class: str | None
    refresh: int
    waiting: str | None
    compacted: int
    expected_gain_usd: float | None
    client_compacts_above: int | None
    is_ours: int | None
    is_known_to_the_client: int
    is_finished: int | None
    prompt: int
    input: int
    read: int
    creation: int
    creation_1h: int
    output: int

    @property
    def role(self) -> Role:
        if self.request_class == COMPACTION:
            return Role.OUR_COMPACTION if self.is_ours else Role.OTHER_COMPACTION
        if self.refresh:
            return Role.REFRESH
        return Role.STEP if self.is_known_to_the_client and self.request_class != AUXILIARY else Role.SIDE


def _requests(ledger: LedgerReader, session: str, agent: str) -> Iterator[Request]:
    lifetime = Lifetime.SHORT
    for call in select(ledger.db, _Call, _CALLS, {"session": session, "agent": agent}):
        role = call.role
        if call.creation and role is Role.STEP:
            lifetime = Lifetime.LONG if call.creation_1h else Lifetime.SHORT
        rates = ledger.prices.rates(call.tariff)
        counts = {"uncached": call.input, "read": call.read, "creation": call.creation}
        yield Request(
            role=role,
            started=call.started,
            rates=rates,
            lifetime=lifetime,
            prompt=call.prompt,
            read=call.read,
            prompt_usd=rates.cost(**counts, creation_1h=min(call.creation_1h, call.creation)) if rates else 0,
            output_usd=rates.cost(output=call.output) if rates else 0,
            is_finished=bool(call.is_finished),
            ends_a_turn=call.waiting == Waiting.USER,
            follows_a_compaction=bool(call.compacted),
            expected_gain_usd=call.expected_gain_usd or 0,
            client_compacts_above=call.client_compacts_above,
        )


def read_compaction_receipts(
    ledger: LedgerReader, since: float = 0, most_conversations: int = _EVERY
) -> list[CompactionReceipt]:
    """In the order of time."""
    conversations = ledger.db.execute(_COMPACTED, (since, most_conversations)).fetchall()
    if not conversations:
        return []
    keeps_warm = ledger.db.execute("SELECT 1 FROM sums WHERE refresh AND source IS NULL").fetchone() is not None
    receipts = []
    for session, agent in conversations:
        receipts += receipts_of(list(_requests(ledger, session, agent)), keeps_warm=keeps_warm)
    return sorted((one for one in receipts if one.started >= since), key=lambda one: one.started)


def why_compaction_should_pause(ledger: LedgerReader, since: float) -> str | None:
    return reason_to_pause(read_compaction_receipts(ledger, since, _CONVERSATIONS_FOR_THE_BRAKE), time.time())


def _keep_warm(ledger: LedgerReader) -> Receipt | None:
    sums = select(ledger.db, Sum, "SELECT * FROM sums WHERE (refresh OR avoided) AND source IS NULL")
    return keep_warm_receipt(Totals.sum([one.totals(ledger.prices) for one in sums]))


def _compact(ledger: LedgerReader) -> Receipt | None:
    return compact_receipt(read_compaction_receipts(ledger), time.time())


_READERS = (_keep_warm, _compact, lean_receipt)


def read_receipts(ledger: LedgerReader) -> list[Receipt]:
    """One for each step that has acted."""
    receipts = (read(ledger) for read in _READERS)
    return [receipt for receipt in receipts if receipt is not None]
