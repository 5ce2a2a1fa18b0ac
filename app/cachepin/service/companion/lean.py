"""Tells a new conversation what to load on demand, and turns what it then lists into the ledger's items."""

from collections import Counter
from collections.abc import Iterator

from cachepin.config.paths import Home
from cachepin.config.stores.lean import keep_whole
from cachepin.ledger.read.lean import used_names
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.listing import Item, ItemKind, server_of
from cachepin.savings.lean import DEFERRABLE, LeanChoice, choose, tokens_of_a_name
from cachepin.service.companion.protocol import ReportedListing

_SOURCES_OF_OWN_SKILLS = ("userSettings", "projectSettings", "localSettings", "syncedSkills")
_ORGANISATIONS_MEMORY = "Managed"


def current_choice(home: Home) -> LeanChoice:
    """What is in use is noted apart from the ledger, so that the choice stays the same if that is deleted."""
    with read_ledger(home, priced=False) as ledger:
        used = used_names(ledger)
    return choose(keep_whole(home, used))


def items_in(listing: ReportedListing) -> Iterator[Item]:
    """The companion cannot see a tool's size. Transcripts give it, but not for one that we defer."""
    for known in DEFERRABLE:
        if known.kind is ItemKind.TOOL and known.name in listing.tools:
            saved = known.tokens_saved if known.name in listing.lean.tools else 0
            yield Item(ItemKind.TOOL, known.name, known.tokens, tokens_saved=saved)
    for skill in listing.skills:
        saved = max(skill.tokens - tokens_of_a_name(skill.name), 0) if skill.name in listing.lean.skills else 0
        is_own = skill.source in _SOURCES_OF_OWN_SKILLS
        yield Item(ItemKind.SKILL, skill.name, skill.tokens, is_users_own=is_own, tokens_saved=saved)
    servers: Counter[str] = Counter()
    for tool in listing.mcp_tools:
        if server := server_of(tool.name):
            servers[server] += tool.tokens if tool.is_loaded else tokens_of_a_name(tool.name)
    for server, tokens in servers.items():
        yield Item(ItemKind.MCP_SERVER, server, tokens, is_users_own=True)
    for file in listing.memory_files:
        yield Item(ItemKind.MEMORY, file.path, file.tokens, file.path, file.type != _ORGANISATIONS_MEMORY)
