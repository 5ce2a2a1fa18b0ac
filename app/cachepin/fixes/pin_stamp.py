from collections.abc import Iterator

from cachepin.fixes.fix import Fix
from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice, fields, items
from cachepin.messages.stamp import field_matches

WINDOW = 160
"""Characters. Text further on may be the user's own, whatever it looks like."""
LONGEST_CCH = 16


def pin_stamp(body: RequestBody) -> Iterator[Splice]:
    start = _system_text_start(body)
    if start is None:
        return
    # One character past the window shows whether a value ends inside it. Latin-1 keeps offsets in bytes.
    head = body.raw[start : start + WINDOW + 1].decode("latin-1")
    for field in field_matches(head):
        name, value = field.groups()
        if field.end(2) > WINDOW or not value.isascii():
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
