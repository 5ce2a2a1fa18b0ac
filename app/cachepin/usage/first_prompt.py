"""What a project's first prompt holds, what each part of it costs, and what only the user can do about that."""

import time
from collections.abc import Mapping, Sequence
from enum import StrEnum

import msgspec

from cachepin.messages.listing import UNNAMED_SKILLS, Item, ItemKind
from cachepin.pricing import formatting

NOT_KNOWN = "not known"
_LONG_MEMORY_TOKENS = 2500
"""About 200 lines, beyond which Claude Code's makers advise against a CLAUDE.md."""
_SKILL_TOOL = "Skill"

LastUses = Mapping[tuple[ItemKind, str], float]


class PartKind(StrEnum):
    TOOL = "tool"
    MCP_SERVER = "mcp_server"
    SKILL_LIST = "skill_list"
    SKILL = "skill"
    MEMORY = "memory"
    REST = "rest"


_LABELS = {
    PartKind.TOOL: "Tool {}",
    PartKind.MCP_SERVER: "MCP server {}",
    PartKind.SKILL_LIST: "Skill list",
    PartKind.SKILL: "Skill {}",
    PartKind.MEMORY: "{}",
    PartKind.REST: "The rest",
}


class Spent(msgspec.Struct):
    """On the first prompts of some requests."""

    requests: int = 0
    unpriced_requests: int = 0
    cost_usd: float | None = None
    """None where all were free or unpriced."""


class Part(msgspec.Struct, frozen=True, kw_only=True):
    kind: PartKind
    name: str = ""
    estimated_tokens: int | None
    """As it is sent, so less what we took off."""
    cost_usd: float | None
    last_used: float | None = None
    path: str | None = None
    skills: Sequence["Part"] = ()

    @property
    def label(self) -> str:
        return _LABELS[self.kind].format(self.name)

    @property
    def size(self) -> str:
        return NOT_KNOWN if self.estimated_tokens is None else f"~{self.estimated_tokens:,}"

    @property
    def cost(self) -> str:
        return NOT_KNOWN if self.estimated_tokens is None else formatting.dollars(self.cost_usd)

    @property
    def last_use(self) -> str:
        if self.kind in (PartKind.MEMORY, PartKind.REST):
            return ""
        return "no use seen" if self.last_used is None else _day(self.last_used)


class Advice(msgspec.Struct, frozen=True):
    kind: PartKind
    name: str
    path: str | None
    saving_tokens: int
    saving_usd: float | None
    sentence: str


class FirstPrompt(msgspec.Struct, frozen=True, kw_only=True):
    project: str
    tokens: int
    """As the server counted it, with the user's first message."""
    main: Spent
    subagents: Spent
    """They have first prompts of their own, which are not itemized."""
    parts: list[Part]
    """The largest first, and those of unknown size last."""
    advice: list[Advice]

    @property
    def headline(self) -> str:
        size = formatting.short_tokens(self.tokens)
        sentence = f"The first prompt is {size} tokens, in {_spending(self.main)}."
        if self.subagents.requests:
            sentence += f" Subagents send their own, in {_spending(self.subagents)}."
        return sentence


class FirstPrompts(msgspec.Struct, frozen=True, kw_only=True):
    since: float
    is_subscriber: bool
    projects: list[FirstPrompt]
    """The dearest first."""

    @property
    def caveat(self) -> str:
        plan = " A subscription is not billed by the token." if self.is_subscriber else ""
        return (
            f"Each part's tokens are estimated from its size. Costs are at list prices, for this machine's requests "
            f"since {_day(self.since)}.{plan} The rest is the system prompt, your first message, "
            "and all whose size is not known."
        )


def itemize(
    project: str, tokens: int, items: Sequence[Item], uses: LastUses, main: Spent, subagents: Spent, since: float
) -> FirstPrompt:
    """Each item takes its share of what the whole first prompt cost."""
    if any(item.kind is ItemKind.SKILL and item.name != UNNAMED_SKILLS for item in items):
        items = [item for item in items if item.name != UNNAMED_SKILLS]  # or they would count twice
    itemized = sum(_sent(item) or 0 for item in items)
    # Estimates may add up to more than was counted, and the parts must not cost more than the whole.
    usd_per_token = None if main.cost_usd is None else main.cost_usd / max(tokens, itemized)

    def cost(count: int | None) -> float | None:
        return None if count is None or usd_per_token is None else count * usd_per_token

    parts = []
    skills = []
    for item in items:
        part = Part(
            kind=PartKind(item.kind.value),
            name=item.name,
            estimated_tokens=_sent(item),
            cost_usd=cost(_sent(item)),
            last_used=uses.get((item.kind, item.name)),
            path=item.path,
        )
        if item.kind is ItemKind.SKILL:
            skills.append(part)
        else:
            parts.append(part)
    if skills:
        parts.append(_skill_list(skills, uses))
    rest = max(0, tokens - itemized)
    parts.append(Part(kind=PartKind.REST, estimated_tokens=rest, cost_usd=cost(rest)))
    parts.sort(key=_largest_first)
    advice = [found for part in parts if (found := _advice(part, since))]
    advice.sort(key=lambda one: one.saving_tokens, reverse=True)
    return FirstPrompt(project=project, tokens=tokens, main=main, subagents=subagents, parts=parts, advice=advice)


def _sent(item: Item) -> int | None:
    return None if item.tokens is None else max(0, item.tokens - item.tokens_saved)


def _largest_first(part: Part) -> tuple[bool, int, str]:
    return part.estimated_tokens is None, -(part.estimated_tokens or 0), part.name


def _skill_list(skills: Sequence[Part], uses: LastUses) -> Part:
    named = [skill for skill in skills if skill.name != UNNAMED_SKILLS]
    sizes = [skill.estimated_tokens for skill in skills if skill.estimated_tokens is not None]
    costs = [skill.cost_usd for skill in skills if skill.cost_usd is not None]
    times = [uses.get((ItemKind.TOOL, _SKILL_TOOL)), *(skill.last_used for skill in named)]
    return Part(
        kind=PartKind.SKILL_LIST,
        estimated_tokens=sum(sizes) if sizes else None,
        cost_usd=sum(costs) if costs else None,
        last_used=max(filter(None, times), default=None),
        skills=sorted(named, key=_largest_first),
    )


def _advice(part: Part, since: float) -> Advice | None:
    tokens = part.estimated_tokens
    if not tokens:
        return None
    if part.kind is PartKind.MEMORY and tokens >= _LONG_MEMORY_TOKENS:
        share = 0.5
        action = f"{part.path or part.name} is long. At half its length it would save"
    elif part.kind is PartKind.MCP_SERVER and (part.last_used or 0) < since:
        share = 1
        place = f", or removing it from {part.path}," if part.path else ""
        unused = f"No tool of the MCP server {part.name} was used here since {_day(since)}."
        action = f"{unused} Switching it off with /mcp{place} would save"
    else:
        return None
    saved = round(tokens * share)
    usd = None if part.cost_usd is None else part.cost_usd * share
    money = "" if usd is None else f", or {formatting.dollars(usd)} at list prices since {_day(since)}"
    return Advice(part.kind, part.name, part.path, saved, usd, f"{action} about {saved:,} tokens a request{money}.")


def _spending(spent: Spent) -> str:
    requests = formatting.counted(spent.requests, "request")
    if spent.cost_usd is None:
        return requests
    unpriced = f", and {spent.unpriced_requests:,} of them free or unpriced" if spent.unpriced_requests else ""
    return f"{requests} ({formatting.dollars(spent.cost_usd)}{unpriced})"


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
