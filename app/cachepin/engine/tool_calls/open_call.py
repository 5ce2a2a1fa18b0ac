"""Reads a section of calls while the model writes it."""

import re
from dataclasses import dataclass

from cachepin.engine.tool_calls.form import Form, Schemas

NAME = r"[^\s<>\"{\[(]+"
_MAY_END_A_CALL = re.compile(r"[>})\]]")
_GROWTH_BETWEEN_READINGS = 0.01
"""Each reading goes over the whole call, so a long one is not read after every token."""


@dataclass(frozen=True, kw_only=True)
class CallPart:
    name: str
    id: str
    """Where the model has written one."""
    json: str
    """More of the arguments. They are no valid JSON before the last part, so half a call can never run."""
    is_first: bool
    is_last: bool


class OpenCall:
    def __init__(self, form: Form, schemas: Schemas) -> None:
        self.form = form
        self.text = ""
        """What follows the opening."""
        self.name: str | None = None
        """Of the latest call."""
        self.rest: str | None = None
        """What follows the section, once that is closed."""
        self._schemas = schemas
        self._call_start = 0
        self._json_sent = 0
        self._length_last_read = 0

    def feed(self, text: str) -> list[CallPart]:
        self.text += text
        has_grown = len(self.text) > self._length_last_read * (1 + _GROWTH_BETWEEN_READINGS)
        if self._json_sent and not has_grown and not _MAY_END_A_CALL.search(text):
            return []
        self._length_last_read = len(self.text)

        parts = []
        while part := self._read_on():
            parts.append(part)
            if not part.is_last:
                break
        if self._call_start and not self._json_sent:
            closed = re.compile("".join(self.form.closing)).match(self.text, self._call_start)
            self.rest = self.text[closed.end() :] if closed else None
        return parts

    def _read_on(self) -> CallPart | None:
        before_name = self.form.between if self._call_start else self.form.before_name
        if before_name is None:
            return None
        heading = re.compile(f"{before_name}(?P<name>{NAME}){self.form.after_name}").match(self.text, self._call_start)
        if heading is None or heading.end() == len(self.text):  # the name may go on
            return None
        read = self.form.arguments.read(self.text, heading.end(), self._schemas.get(heading["name"], {}))
        if len(read.json) <= self._json_sent:
            return None

        self.name = heading["name"]
        part = CallPart(
            name=heading["name"],
            id=heading.groupdict().get("id") or "",
            json=read.json[self._json_sent :],
            is_first=not self._json_sent,
            is_last=read.end is not None,
        )
        self._json_sent = 0 if part.is_last else len(read.json)
        self._call_start = read.end or self._call_start
        return part
