"""Where two requests part, in the order in which a cache reads them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from cachepin.analysis.causes import Cause
from cachepin.analysis.words import counted
from cachepin.messages.fingerprint import CONTENT_BYTES, MESSAGE_BYTES, NO_ORDER, Block, Fingerprint

_PARAMETER_PLACES = {"effort": "output_config.effort", "images": "messages", "fixes": "messages"}


class Difference(msgspec.Struct, frozen=True):
    cause: Cause
    location: str | None
    what: str
    """A clause without a full stop, such as "the MCP server github added 12 tools"."""


def differences(old: Fingerprint, new: Fingerprint) -> Iterator[Difference]:
    """None for a clean continuation."""
    changed = {name: value for name, value in new.parameters.items() if old.parameters.get(name, value) != value}
    if "model" in changed:
        yield Difference(
            Cause.MODEL, "model", f"the model changed from {old.parameters['model']} to {changed['model']}"
        )
    if index := _first_other(old.shape.tools, new.shape.tools):
        yield Difference(Cause.TOOLS, f"tools[{index[0]}]", _tool_change(old.shape.tools, new.shape.tools))
    if "speed" in changed:
        yield Difference(Cause.PARAMETERS, "speed", f"the speed changed to {changed['speed']}")
    if None not in (old.stamp, new.stamp) and old.stamp != new.stamp:
        yield Difference(Cause.STAMP, "system[0]", "the billing stamp changed")
    if index := _first_other(old.shape.system, new.shape.system):
        yield Difference(Cause.SYSTEM, f"system[{index[0]}]", "the system prompt changed")
    for name in sorted(changed.keys() - {"model", "speed", "betas"}):
        what = f"the setting {name} changed from {old.parameters[name] or 'none'} to {changed[name] or 'none'}"
        yield Difference(Cause.PARAMETERS, _PARAMETER_PLACES.get(name, name), what)
    # The wire has tokens that transcripts leave out, so only requests from one source are compared.
    if "betas" in changed and (old.stamp is None) == (new.stamp is None):
        before, after = (set(filter(None, one.parameters["betas"].split(","))) for one in (old, new))
        tokens = [f"+{token}" for token in sorted(after - before)] + [f"-{token}" for token in sorted(before - after)]
        yield Difference(Cause.BETAS, "anthropic-beta", f"the beta header changed ({' '.join(tokens)})")
    if (shared := shared_messages(old, new)) < min(old.message_count, new.message_count):
        if shared == 0 and is_compaction(old, new):
            yield Difference(Cause.COMPACTION, "messages[0]", "the conversation was compacted")
        else:
            reordered = _content(old, shared) == _content(new, shared)
            what = "the keys of a tool call came in another order" if reordered else "an earlier message changed"
            yield Difference(Cause.HISTORY, f"messages[{shared}]", what)


def shared_messages(old: Fingerprint, new: Fingerprint) -> int:
    """How many messages the two begin with alike."""
    if new.messages.startswith(old.messages):
        return old.message_count
    for index in range(count := min(old.message_count, new.message_count)):
        start = index * MESSAGE_BYTES + CONTENT_BYTES
        orders = {one.messages[start : start + len(NO_ORDER)] for one in (old, new)}
        if _content(old, index) != _content(new, index) or (len(orders) == 2 and NO_ORDER not in orders):
            return index
    return count


def common_messages(old: Fingerprint, new: Fingerprint) -> int:
    """How many of the old messages the new request has, wherever they stand."""
    if new.messages.startswith(old.messages):
        return old.message_count
    return (Counter(_contents(old)) & Counter(_contents(new))).total()


def is_compaction(old: Fingerprint, new: Fingerprint) -> bool:
    """A summary takes the first message's place, and a short tail may be kept after it."""
    return new.message_count < old.message_count and (
        new.message_count <= 6 or new.message_count * 2 <= old.message_count
    )


def _content(prefix: Fingerprint, index: int) -> bytes:
    return prefix.messages[index * MESSAGE_BYTES : index * MESSAGE_BYTES + CONTENT_BYTES]


def _contents(prefix: Fingerprint) -> Iterator[bytes]:
    return (_content(prefix, index) for index in range(prefix.message_count))


def _same(old: Block, new: Block) -> bool:
    return old.hash == new.hash and (old.order == new.order or None in (old.order, new.order))


def _first_other(old: Sequence[Block], new: Sequence[Block]) -> list[int]:
    """The index of the first block that differs, as a list of one or none."""
    if old is new:
        return []
    for before, after in zip(old, new, strict=False):
        if not _same(before, after):
            return [after.index]
    return [block.index for block in (*new[len(old) :], *old[len(new) :])][:1]


def _tool_change(old: Sequence[Block], new: Sequence[Block]) -> str:
    before, after = ({tool.name: tool for tool in tools} for tools in (old, new))
    added, removed = [name for name in after if name not in before], [name for name in before if name not in after]
    if added or removed:
        return " and ".join(_tools(names, verb) for names, verb in ((added, "added"), (removed, "removed")) if names)
    for name, tool in after.items():
        if not _same(before[name], tool):
            part = "order of keys in" if before[name].hash == tool.hash else "definition of"
            return f"the {part} the tool {name} changed"
    return "the tools came in another order"


def _tools(names: list[str], verb: str) -> str:
    servers = sorted({name.split("__")[1] for name in names if name.startswith("mcp__")})
    if servers and all(name.startswith("mcp__") for name in names):
        return f"the MCP server{'s' * (len(servers) > 1)} {', '.join(servers[:4])} {verb} {counted(len(names), 'tool')}"
    if len(names) == 1:
        return f"the tool {names[0]} was {verb}"
    return f"{len(names)} tools were {verb} ({', '.join(names[:3])}{', …' * (len(names) > 3)})"
