from collections.abc import Iterator

from cachepin.fixes.fix import Fix
from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice, fields, items
from cachepin.messages.stamp import field_matches

WINDOW = 160
"""Characters of the stamp as it is sent. Text further on may be the user's own, whatever it looks like."""
LONGEST_CCH = 16
_LONGEST_STAMP = 4096
_STEADY_FIELDS = ("cc_version", "cc_entrypoint", "cc_is_subagent")


def is_pinned(name: str) -> bool:
    return name in ("cch", "cc_version") or _is_left_out(name)


def _is_left_out(name: str) -> bool:
    """The client's other fields name the request or the turn. They come and go, so no value would pin them."""
    return name.startswith("cc_") and name not in _STEADY_FIELDS


def pin_stamp(body: RequestBody) -> Iterator[Splice]:
    start = _system_text_start(body)
    if start is None:
        return
    head = body.raw[start : start + _LONGEST_STAMP].decode("latin-1")  # which keeps offsets in bytes
    left_out = 0
    for field in field_matches(head):
        name, value = field.groups()
        is_whole = head.startswith((";", '"', "\\n"), field.end(2))
        if _is_left_out(name) and is_whole:
            left_out += len(field[0])
            yield Splice(start + field.start(), start + field.end(), b"")
            continue
        if field.end(2) - left_out > WINDOW or field.end(2) == len(head) or not value.isascii():
            return
        parts = value.split(".")
        if name == "cch" and len(value) <= LONGEST_CCH:
            offset = field.start(2)
            length = len(value)
        elif name == "cc_version" and len(parts) > 3:
            offset = field.start(2) + len(".".join(parts[:3])) + 1
            length = len(parts[3])
        else:
            continue
        yield Splice(start + offset, start + offset + length, b"f" * length)


def _system_text_start(body: RequestBody) -> int | None:
    raw = body.raw
    text = body.fields.get("system")
    if text and raw[text.start] in b"[":
        first = next(items(raw, text.start), None)
        text = fields(raw, first.start).get("text") if first else None
    return text.start + 1 if text and raw[text.start] in b'"' else None


FIX = Fix(
    name="pin_stamp",
    title="Pin billing stamp",
    help="Keeps the stamp at the start of the system prompt the same, so that the text after it can be reused.",
    default=True,
    edit_body=pin_stamp,
    built_into_the_local_model=True,
)
