"""How a family writes its calls. One section holds one call, or in some families several."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.patterns import GAP, literal, loosely
from cachepin.engine.tool_calls.rules import Rules, regex

Schemas = Mapping[str, Json]
"""The input schema of each tool, by the tool's name."""
_REST_OF_THE_LAST_TOKEN = GAP + r"[<\[|]{0,2}"
"""It may go on with a line break, or with the beginning of the next tag."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json
    id: str = ""
    """Where the model has written one."""


class Read(NamedTuple):
    arguments: Json
    end: int


class Arguments(Protocol):
    """They include whatever ends the call."""

    @property
    def value_closing(self) -> str:
        """The tag that ends a string, if there is one."""

    def read(self, text: str, start: int, schema: Json) -> Read | None:
        """None unless they are whole."""

    def rule(self, rules: Rules, schema: Json) -> str: ...


class Section(NamedTuple):
    calls: list[ToolCall]
    rest: str


@dataclass(frozen=True, kw_only=True)
class Form:
    opening: str
    head: str | None
    """What follows the opening in a call, and not in a mention. None where that is a tool's name."""
    before_name: str
    """A pattern, as is `after_name`."""
    after_name: str
    arguments: Arguments
    closing: str = ""
    holds_several: bool = False

    def read(self, text: str, schemas: Schemas, *, is_all: bool = False) -> Section | None:
        """`text` follows the opening. If it `is_all` that will come, only the closing may be missing."""
        heading = re.compile(rf"{self.before_name}(?P<name>[^\s<>\"{{\[]+){self.after_name}")
        closing = re.compile(loosely(self.closing))
        calls: list[ToolCall] = []
        position = 0
        while not calls or self.holds_several:
            named = heading.match(text, position)
            if named is None:
                break
            found = self.arguments.read(text, named.end(), schemas.get(named["name"], {}))
            if found is None:
                return None
            calls.append(ToolCall(named["name"], found.arguments, named.groupdict().get("id") or ""))
            position = found.end
        if not calls:
            return None
        closed = closing.match(text, position)
        if closed:
            return Section(calls, text[closed.end() :])
        return Section(calls, "") if is_all and not text[position:].strip() else None

    def grammar(self, schemas: Schemas) -> str:
        """For the text that follows the opening."""
        rules = Rules()
        by_tool = []
        for name, schema in schemas.items():
            by_tool.append(f"{regex(literal(name) + self.after_name)} {self.arguments.rule(rules, schema)}")
        call = rules.rule(f"{regex(self.before_name)} {rules.rule(*by_tool)}")
        closing = loosely(self.closing) if self.closing else ""
        return rules.source(f"{call}{'+' if self.holds_several else ''} {regex(closing + _REST_OF_THE_LAST_TOKEN)}")


class OpenCall:
    """A section that the model is writing."""

    def __init__(self, form: Form, schemas: Schemas) -> None:
        self.form = form
        self.text = ""
        self._schemas = schemas

    def feed(self, text: str) -> Section | None:
        self.text += text
        may_be_the_end = ">" in text or "}" in text
        return self.form.read(self.text, self._schemas) if may_be_the_end else None

    def finish(self) -> Section | None:
        return self.form.read(self.text, self._schemas, is_all=True)
