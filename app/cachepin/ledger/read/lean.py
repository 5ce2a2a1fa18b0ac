"""What loading on demand would take off this history's requests, and what it has taken off."""

from collections.abc import Iterator

from cachepin.ledger.columns import select
from cachepin.ledger.listings import read_items
from cachepin.ledger.read.first_prompt import last_uses
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.messages.listing import Item, ItemKind
from cachepin.savings.history import TokensOff
from cachepin.savings.lean import DEFERRABLE, FIRST_CLIENT, LeanRequest, names_in_use, receipt_of, tokens_off
from cachepin.savings.receipts import Receipt

_LATEST_CLIENT = """SELECT client FROM calls WHERE client NOT NULL AND agent = :main AND session = (
    SELECT session FROM sums WHERE source IS NULL AND agent = :main ORDER BY last DESC LIMIT 1
) ORDER BY started DESC LIMIT 1"""
_LATEST_LISTED = """SELECT session FROM listings WHERE EXISTS (
    SELECT 1 FROM listed_items WHERE listed_items.listing = listings.listing AND by_companion
) AND EXISTS (SELECT 1 FROM sums WHERE sums.session = listings.session) ORDER BY time DESC LIMIT 1"""
_LEAN_SESSIONS = """SELECT session FROM listings
    WHERE listing IN (SELECT listing FROM listed_items WHERE tokens_saved > 0)"""
_CALLS = f"""SELECT agent, agents.name AS agent_name, tools, ifnull(input, 0) AS input, ifnull(read, 0) AS read,
    ifnull(creation, 0) AS creation, creation_1h, ifnull(output, 0) AS output, {TARIFF}
    FROM calls LEFT JOIN agents USING (session, agent)
    WHERE session = ? AND started >= ? AND status < 300 AND prompt > 0 AND NOT extra AND source IS NULL
    AND (refresh OR (by_companion OR in_transcript) AND request_class IS NOT '{AUXILIARY}')"""
_SUBAGENT_WITH_SKILLS = "general-purpose"
_LOADING_TOOL = "ToolSearch"


class _Call(PricedRow, gc=False):
    agent: str
    agent_name: str | None
    tools: str
    input: int
    read: int
    creation: int
    creation_1h: int
    output: int


def used_names(ledger: LedgerReader) -> set[str]:
    return names_in_use(last_uses(ledger))


def tokens_to_defer(ledger: LedgerReader) -> TokensOff:
    whole = used_names(ledger)
    unused = [item for item in DEFERRABLE if item.name not in whole]
    listed = ledger.db.execute(_LATEST_LISTED).fetchone()
    if listed:
        bundled = {(item.kind, item.name) for item in read_items(ledger.db, listed[0]) if not item.is_users_own}
        return tokens_off([item for item in unused if (item.kind, item.name) in bundled], FIRST_CLIENT)
    client = ledger.db.execute(_LATEST_CLIENT, {"main": MAIN}).fetchone()
    if client is None:
        return TokensOff()
    return tokens_off([item for item in unused if item.is_in(client[0])], client[0])


def lean_receipt(ledger: LedgerReader, since: float = 0) -> Receipt | None:
    sessions = [session for (session,) in ledger.db.execute(_LEAN_SESSIONS)]
    return receipt_of(request for session in sessions for request in _requests(ledger, session, since))


def _requests(ledger: LedgerReader, session: str, since: float) -> Iterator[LeanRequest]:
    """Each doubt counts against us.

    A tool that a session has loaded has saved nothing there, and every search of that session is taken for ours.
    Which tools a subagent has is not known, and only of one type do we know that it lists the skills.
    """
    items = [item for item in read_items(ledger.db, session) if item.tokens_saved]
    query = "SELECT name FROM uses WHERE session = ? AND kind = ?"
    used_tools = {name for (name,) in ledger.db.execute(query, (session, ItemKind.TOOL))}
    tools = [item for item in items if item.kind is ItemKind.TOOL]
    has_loaded = any(tool.name in used_tools for tool in tools)
    off_tools = _saved([tool for tool in tools if tool.name not in used_tools])
    off_skills = _saved([item for item in items if item.kind is ItemKind.SKILL])
    for call in select(ledger.db, _Call, _CALLS, (session, since)):
        tokens = 0
        if call.agent == MAIN:
            tokens = off_tools + off_skills
        elif call.agent_name == _SUBAGENT_WITH_SKILLS:
            tokens = off_skills
        yield _priced(ledger, call, tokens, is_for_loading=has_loaded and call.tools == _LOADING_TOOL)


def _saved(items: list[Item]) -> int:
    return sum(item.tokens_saved for item in items)


def _priced(ledger: LedgerReader, call: _Call, tokens: int, *, is_for_loading: bool) -> LeanRequest:
    rates = ledger.prices.rates(call.tariff)
    if rates is None:
        return LeanRequest(tokens, None, is_for_loading, None)
    # They stand at the prompt's start, so they would have been paid for as that was.
    if call.read:
        saved = rates.cost(read=tokens)
    elif call.creation:
        saved = rates.cost(creation=tokens, creation_1h=tokens if call.creation_1h else 0)
    else:
        saved = rates.cost(uncached=tokens)
    written = {"creation": call.creation, "creation_1h": min(call.creation_1h, call.creation)}
    cost = rates.cost(uncached=call.input, read=call.read, output=call.output, **written)
    return LeanRequest(tokens, saved, is_for_loading, cost)
