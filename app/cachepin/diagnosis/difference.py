"""Where two requests part, in the order in which a cache reads them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.messages.fingerprint import NO_ORDER, Block, Fingerprint
from cachepin.pricing.formatting import counted

EFFORT = "output_config.effort"
_TOOL_SEARCH = "ToolSearch"
_PARAMETERS_WITH_A_PLACE_OF_THEIR_OWN = {"model", "lifetime", "speed", "betas", "images"}
_LONGEST_COMPACTED = 6
"""Messages: the summary, and the short tail that the client may keep after it."""


class Difference(msgspec.Struct, frozen=True):
    cause: Cause
    location: str | None
    what: str
    """A clause without a full stop, such as "the MCP server github added 12 tools"."""
    detail: Detail | None = None
    certain: bool = True


def differences(old: Fingerprint, new: Fingerprint) -> Iterator[Difference]:
    """Gives none where the new request simply continues the old one."""
    changed = {name: value for name, value in new.parameters.items() if old.parameters.get(name, value) != value}
    if "model" in changed:
        what = f"the model changed from {old.parameters['model']} to {changed['model']}"
        yield Difference(Cause.MODEL, "model", what)
    if "lifetime" in changed:
        what = f"the cache lifetime changed from {old.parameters['lifetime']} to {changed['lifetime']}"
        yield Difference(Cause.LIFETIME, "cache_control.ttl", what)
    tool = _first_other(old.shape.tools, new.shape.tools)
    if tool:
        yield _tool_change(old.shape.tools, new.shape.tools, f"tools[{tool.index}]")
    if "speed" in changed:
        yield Difference(Cause.PARAMETERS, "speed", f"the speed changed to {changed['speed']}")
    if old.on_wire and new.on_wire and old.stamp != new.stamp:
        yield Difference(Cause.STAMP, "system[0]", "the billing stamp changed")
    block = _first_other(old.shape.system, new.shape.system)
    if block:
        yield Difference(Cause.SYSTEM, f"system[{block.index}]", "the system prompt changed")
    for name in sorted(changed.keys() - _PARAMETERS_WITH_A_PLACE_OF_THEIR_OWN):
        yield _parameter_change(name, old.parameters[name] or "none", changed[name] or "none")
    if changed.get("images") == "present":
        yield Difference(Cause.PARAMETERS, "messages", "the conversation got its first image", Detail.FIRST_IMAGE)
    # The wire has tokens that transcripts leave out, so only requests from one source are compared.
    if "betas" in changed and old.on_wire == new.on_wire:
        yield Difference(Cause.BETAS, "anthropic-beta", f"the beta header changed ({_beta_change(old, new)})")
    shared = shared_messages(old, new)
    if shared < min(old.message_count, new.message_count):
        yield _message_change(old, new, shared)


def _parameter_change(name: str, before: str, after: str) -> Difference:
    if name == "fixes":
        what = f"cachepin's own fixes changed from {before} to {after}"
        return Difference(Cause.PARAMETERS, "messages", what, Detail.OUR_FIX)
    what = f"the setting {name} changed from {before} to {after}"
    return Difference(Cause.PARAMETERS, EFFORT if name == "effort" else name, what)


def _beta_change(old: Fingerprint, new: Fingerprint) -> str:
    before = set(old.parameters["betas"].split(",")) - {""}
    after = set(new.parameters["betas"].split(",")) - {""}
    added = [f"+{token}" for token in sorted(after - before)]
    removed = [f"-{token}" for token in sorted(before - after)]
    return " ".join(added + removed)


def _message_change(old: Fingerprint, new: Fingerprint, index: int) -> Difference:
    location = f"messages[{index}]"
    if index == 0 and is_compaction(old, new):
        return Difference(Cause.COMPACTION, location, "the conversation was compacted")
    if old.content_of(index) == new.content_of(index):
        return Difference(Cause.HISTORY, location, "the keys of a tool call came in another order")
    if new.images.count(index) < old.images.count(index):
        return Difference(Cause.HISTORY, location, "an image was evicted from an earlier message", Detail.EVICTED_IMAGE)
    return Difference(Cause.HISTORY, location, "an earlier message changed")


def shared_messages(old: Fingerprint, new: Fingerprint) -> int:
    """How many messages the two begin with alike."""
    if new.messages.startswith(old.messages):
        return old.message_count
    count = min(old.message_count, new.message_count)
    for index in range(count):
        if not _same_message(old, new, index):
            return index
    return count


def _same_message(old: Fingerprint, new: Fingerprint, index: int) -> bool:
    if old.content_of(index) != new.content_of(index):
        return False
    old_order = old.key_order_of(index)
    new_order = new.key_order_of(index)
    return old_order == new_order or NO_ORDER in (old_order, new_order)


def common_messages(old: Fingerprint, new: Fingerprint) -> int:
    """How many of the old messages the new request has, wherever they stand."""
    if new.messages.startswith(old.messages):
        return old.message_count
    shorter, longer = sorted((old, new), key=lambda prefix: prefix.message_count)
    if not any(shorter.content_of(index) in longer.messages for index in range(shorter.message_count)):
        return 0  # as for nearly every other conversation, and far quicker than counting
    return (_contents(old) & _contents(new)).total()


def _contents(prefix: Fingerprint) -> Counter[bytes]:
    return Counter(map(prefix.content_of, range(prefix.message_count)))


def is_compaction(old: Fingerprint, new: Fingerprint) -> bool:
    """Whether the new request is short enough to be a summary of the old one."""
    if new.message_count >= old.message_count:
        return False
    return new.message_count <= max(_LONGEST_COMPACTED, old.message_count // 2)


def _same_block(old: Block, new: Block) -> bool:
    if old.hash != new.hash:
        return False
    return old.order == new.order or None in (old.order, new.order)


def _first_other(old: Sequence[Block], new: Sequence[Block]) -> Block | None:
    """The first block that changed, was added or was removed."""
    if old is new:
        return None
    for before, after in zip(old, new, strict=False):
        if not _same_block(before, after):
            return after
    if len(new) > len(old):
        return new[len(old)]
    if len(old) > len(new):
        return old[len(new)]
    return None


def _tool_change(old: Sequence[Block], new: Sequence[Block], location: str) -> Difference:
    before = {tool.name: tool for tool in old}
    after = {tool.name: tool for tool in new}
    added = [name for name in after if name not in before]
    removed = [name for name in before if name not in after]
    if _TOOL_SEARCH in (*added, *removed):
        switched = "on" if _TOOL_SEARCH in added else "off"
        what = f"tool search was switched {switched}, as cachepin's fix and undo do, and that changes the tools"
        return Difference(Cause.TOOLS, location, what, Detail.OUR_FIX)
    clauses = []
    if added:
        clauses.append(_tools_were(added, "added"))
    if removed:
        clauses.append(_tools_were(removed, "removed"))
    if clauses:
        return Difference(Cause.TOOLS, location, " and ".join(clauses))
    for name, tool in after.items():
        if before[name].hash != tool.hash:
            what = f"the definition of the tool {name} changed"
            return Difference(Cause.TOOLS, location, what, Detail.TOOL_DEFINITION)
        if not _same_block(before[name], tool):
            return Difference(Cause.TOOLS, location, f"the order of keys in the tool {name} changed")
    return Difference(Cause.TOOLS, location, "the tools came in another order")


def _tools_were(names: list[str], verb: str) -> str:
    if all(name.startswith("mcp__") for name in names):
        servers = sorted({name.split("__")[1] for name in names})
        noun = "server" if len(servers) == 1 else "servers"
        return f"the MCP {noun} {', '.join(servers[:4])} {verb} {counted(len(names), 'tool')}"
    if len(names) == 1:
        return f"the tool {names[0]} was {verb}"
    shown = names if len(names) <= 3 else [*names[:3], "…"]
    return f"{len(names)} tools were {verb} ({', '.join(shown)})"
