"""Which of the client's own tools and skills load on demand, and what that has saved.

Only those named here ever do. So a tool that any task may need stays whole, as does all that a later client brings
and all that a user or a plugin adds. The choice changes only when one of these is first used, or brought back.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

from cachepin.messages.listing import ItemKind
from cachepin.messages.versions import version_numbers
from cachepin.pricing.formatting import counted, dollars, short_tokens
from cachepin.savings.history import TokensOff
from cachepin.savings.receipts import Receipt
from cachepin.savings.steps import StepName

FIRST_CLIENT = "2.1.339"
_BYTES_PER_TOKEN = 3
"""For today's models, the client itself reckons with 2.8 for tools and 3.0 for skills."""


def tokens_of_a_name(name: str) -> int:
    """With its dash and its line break."""
    return len(f"- {name}\n") // _BYTES_PER_TOKEN


class EarlierSize(NamedTuple):
    last_client: str
    """The newest that it was seen in."""
    size: int


class Deferrable(msgspec.Struct, frozen=True):
    kind: ItemKind
    name: str
    size: int
    """Its bytes in a request of 2.1.358."""
    since: str
    """The oldest client that it was seen in."""
    was_larger: EarlierSize | None = None

    @property
    def tokens(self) -> int:
        return self.size // _BYTES_PER_TOKEN

    @property
    def tokens_saved(self) -> int:
        return self.tokens - tokens_of_a_name(self.name)

    def is_in(self, client: str) -> bool:
        return version_numbers(client) >= version_numbers(self.since)

    def tokens_saved_by_upgrading(self, client: str) -> int:
        earlier = self.was_larger
        if earlier is None or version_numbers(client) > version_numbers(earlier.last_client):
            return 0
        return earlier.size // _BYTES_PER_TOKEN - self.tokens


DEFERRABLE = (
    Deferrable(ItemKind.TOOL, "ListAgents", 1973, "2.1.270"),
    Deferrable(ItemKind.TOOL, "ReportFindings", 2514, "2.1.205"),
    Deferrable(ItemKind.TOOL, "ScheduleWakeup", 4705, "2.1.270"),
    Deferrable(ItemKind.TOOL, "Workflow", 5773, "2.1.170", EarlierSize("2.1.218", 20_747)),
    Deferrable(ItemKind.SKILL, "claude-api", 1194, "2.1.170"),
    Deferrable(ItemKind.SKILL, "code-review", 1073, "2.1.170"),
    Deferrable(ItemKind.SKILL, "dataviz", 1457, "2.1.205"),
    Deferrable(ItemKind.SKILL, "fewer-permission-prompts", 189, "2.1.170"),
    Deferrable(ItemKind.SKILL, "init", 65, "2.1.170"),
    Deferrable(ItemKind.SKILL, "keybindings-help", 246, "2.1.170"),
    Deferrable(ItemKind.SKILL, "loop", 342, "2.1.170"),
    Deferrable(ItemKind.SKILL, "plugin-authoring", 273, "2.1.339"),
    Deferrable(ItemKind.SKILL, "run", 366, "2.1.170"),
    Deferrable(ItemKind.SKILL, "security-review", 88, "2.1.170"),
    Deferrable(ItemKind.SKILL, "simplify", 188, "2.1.170"),
    Deferrable(ItemKind.SKILL, "update-config", 705, "2.1.170"),
    Deferrable(ItemKind.SKILL, "workflow-authoring", 250, "2.1.339"),
)


def tokens_off(unused: Collection[Deferrable], client: str) -> TokensOff:
    by_upgrading = sum(item.tokens_saved_by_upgrading(client) for item in unused)
    return TokensOff(
        main=sum(item.tokens_saved for item in unused) + by_upgrading,
        subagents=sum(item.tokens_saved for item in unused if item.kind is ItemKind.SKILL),
        by_upgrading=by_upgrading,
    )


class LeanChoice(msgspec.Struct, frozen=True):
    tools: list[str] = []
    skills: list[str] = []

    @property
    def lines(self) -> list[str]:
        names = ", ".join([*self.tools, *(f"/{skill}" for skill in self.skills)])
        return [f"Loaded on demand: {names}. `cachepin keep NAME` sends one whole again."] if names else []


def names_in_use(uses: Collection[tuple[ItemKind, str]]) -> set[str]:
    return {item.name for item in DEFERRABLE if (item.kind, item.name) in uses}


def choose(whole: Collection[str]) -> LeanChoice:
    def names(kind: ItemKind) -> list[str]:
        return [item.name for item in DEFERRABLE if item.kind is kind and item.name not in whole]

    return LeanChoice(names(ItemKind.TOOL), names(ItemKind.SKILL))


def suits(client: str, model: str) -> bool:
    """At other servers, each tool that is loaded may rebuild the whole cache."""
    return version_numbers(client) >= version_numbers(FIRST_CLIENT) and "claude" in model.lower()


class LeanRequest(msgspec.Struct, frozen=True):
    """A request of a session in which something loaded on demand."""

    tokens_saved: int
    saved_usd: float | None
    is_for_loading: bool
    cost_usd: float | None


def receipt_of(requests: Iterable[LeanRequest]) -> Receipt | None:
    requests = list(requests)
    shorter = [one for one in requests if one.tokens_saved and not one.is_for_loading]
    loads = [one for one in requests if one.is_for_loading]
    if not shorter and not loads:
        return None
    tokens = short_tokens(sum(one.tokens_saved for one in shorter))
    taken_off = f"about {tokens} tokens off {counted(len(shorter), 'request')}"
    if all(one.cost_usd is None for one in requests):
        return Receipt(StepName.LEAN_PROMPT, len(shorter), None, None, f"Loading on demand: {taken_off}, unpriced.")
    spent = sum(one.cost_usd or 0 for one in loads)
    saved = sum(one.saved_usd or 0 for one in shorter) - spent
    sentence = (
        f"Loading on demand: {taken_off}, and about {dollars(saved)} net so far. "
        f"That is after {dollars(spent)} for {counted(len(loads), 'extra request')}."
    )
    return Receipt(StepName.LEAN_PROMPT, len(shorter), spent, saved, sentence)
