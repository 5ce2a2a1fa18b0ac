"""Each project's first prompt: what it lists now, and what it cost in this installation's requests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median_low

import msgspec

from cachepin.config.paths import claude_folder
from cachepin.ledger.columns import select
from cachepin.ledger.listings import read_items
from cachepin.ledger.read.first_prompt import last_uses_in
from cachepin.ledger.read.live import is_subscriber
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.messages.listing import Item, ItemKind
from cachepin.transcripts.project_files import ServerFiles, memory_on_disk
from cachepin.usage.first_prompt import FirstPrompt, FirstPrompts, Spent, itemize

_LATEST_SESSIONS = 5
"""Their median is not moved by one long first message, and soon follows a change."""
_COUNTS = f"status < 300 AND NOT extra AND prompt > 0 AND request_class IS NOT '{AUXILIARY}' AND source IS NULL"
_CONVERSATIONS = f"""SELECT project, active.session, active.agent, prompt, follows = '' AND NOT compacted AS is_new
    FROM (SELECT DISTINCT session, agent FROM sums WHERE last >= ? AND source IS NULL) AS active
    CROSS JOIN sessions ON sessions.session = active.session
    CROSS JOIN calls ON id = (
        SELECT id FROM calls WHERE session = active.session AND agent = active.agent AND {_COUNTS}
        ORDER BY started LIMIT 1
    )
    WHERE project != '' ORDER BY started DESC"""
# A prompt's start is what is read, and what is written follows it.
_STARTS = f"""SELECT {TARIFF}, count(*) AS requests, read IS NULL AS unreported,
        sum(min(prompt, :size)) AS sent, sum(min(ifnull(read, 0), :size)) AS cached,
        sum(max(0, min(ifnull(creation, 0), :size - ifnull(read, 0)))) AS stored,
        sum(max(0, min(creation_1h, :size - ifnull(read, 0)))) AS stored_1h
    FROM calls WHERE session = :session AND agent = :agent AND started >= :since AND {_COUNTS}
    GROUP BY day, model, half_hour, tier, fast, us_only, unbilled, server, kind, stated, named_server, unreported"""


class _Conversation(msgspec.Struct, gc=False):
    project: str
    session: str
    agent: str
    prompt: int
    """Of its first request."""
    is_new: bool
    """It does not go on from another."""


class _Starts(PricedRow, gc=False):
    """The tokens at the start of some requests."""

    requests: int
    sent: int
    cached: int
    stored: int
    stored_1h: int


def read_first_prompts(ledger: LedgerReader, since: float) -> FirstPrompts:
    by_project = defaultdict(list)
    for conversation in select(ledger.db, _Conversation, _CONVERSATIONS, (since,)):
        by_project[conversation.project].append(conversation)
    server_files = ServerFiles(claude_folder())
    found = [_first_prompt(ledger, conversations, server_files, since) for conversations in by_project.values()]
    projects = [project for project in found if project is not None]
    projects.sort(key=lambda one: (one.main.cost_usd or 0, one.tokens * one.main.requests), reverse=True)
    subscriber = is_subscriber(ledger) or ledger.plan_use() is not None
    return FirstPrompts(since=since, is_subscriber=subscriber, projects=projects)


def _first_prompt(
    ledger: LedgerReader, conversations: Sequence[_Conversation], server_files: ServerFiles, since: float
) -> FirstPrompt | None:
    mains = [one for one in conversations if one.agent == MAIN]
    if not mains:
        return None
    new = [one.prompt for one in mains if one.is_new]
    size = median_low(new[:_LATEST_SESSIONS]) if new else min(one.prompt for one in mains)
    main = _spent(ledger, ((one, size) for one in mains), since)
    # A subagent that is forked begins with its parent's whole context, which is no first prompt.
    subagents = _spent(ledger, ((one, min(one.prompt, size)) for one in conversations if one.agent != MAIN), since)
    project = mains[0].project
    items = _items(ledger, mains, server_files)
    return itemize(project, size, items, last_uses_in(ledger, project), main, subagents, since)


def _items(ledger: LedgerReader, mains: Sequence[_Conversation], server_files: ServerFiles) -> list[Item]:
    """Those of the latest session that lists any. One that goes on from another may list only what changed."""
    project = mains[0].project
    new_ones_first = sorted(mains, key=lambda one: not one.is_new)
    listed: list[Item] = next(filter(None, (read_items(ledger.db, one.session) for one in new_ones_first)), [])
    files = server_files.of(project)
    items = [
        msgspec.structs.replace(item, path=item.path or files.get(item.name))
        if item.kind is ItemKind.MCP_SERVER
        else item
        for item in listed
    ]
    if not any(item.kind is ItemKind.MEMORY for item in items):
        items += memory_on_disk(project, claude_folder())
    return items


def _spent(ledger: LedgerReader, sized: Iterable[tuple[_Conversation, int]], since: float) -> Spent:
    spent = Spent()
    for conversation, size in sized:
        wanted = {"session": conversation.session, "agent": conversation.agent, "size": size, "since": since}
        for starts in select(ledger.db, _Starts, _STARTS, wanted):
            spent.requests += starts.requests
            rates = ledger.prices.rates(starts.tariff)
            if rates is None:
                spent.unpriced_requests += starts.requests
                continue
            uncached = max(0, starts.sent - starts.cached - starts.stored)
            usd = rates.cost(
                uncached=uncached, read=starts.cached, creation=starts.stored, creation_1h=starts.stored_1h
            )
            spent.cost_usd = (spent.cost_usd or 0) + usd
    return spent
