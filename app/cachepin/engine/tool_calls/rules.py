"""Collects a grammar in llguidance's dialect of Lark."""

import json
from collections.abc import Callable, Sequence

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.patterns import ANYTHING, any_of

MOST_MEMBERS = 64
"""The grammar notes in one 64-bit number which members of an object have been written."""
_JSON_OPTIONS = {"whitespace_flexible": False}


class Rules:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[str, str] = {}
        self._count = 0

    def source(self, start: str) -> str:
        # Forcing would choose one way to split a tag into tokens, and perhaps not the one that the model knows.
        return "\n".join(['%llguidance {"no_forcing": true}', f"start: {start}", *self._lines])

    def new_name(self) -> str:
        self._count += 1
        return f"r{self._count}"

    def define(self, name: str, alternatives: Sequence[str]) -> None:
        self._lines.append(f"{name}: " + "\n | ".join(alternatives))

    def rule(self, *alternatives: str, attributes: str = "") -> str:
        """Equal rules are written once."""
        body = repr((attributes, alternatives))
        if body not in self._names:
            self._names[body] = self.new_name()
            self.define(self._names[body] + attributes, alternatives)
        return self._names[body]

    def once(self, key: str, alternatives: Callable[[], Sequence[str]]) -> str:
        """The rule has its name before its alternatives, so they may refer to it."""
        if key not in self._names:
            self._names[key] = self.new_name()
            self.define(self._names[key], alternatives())
        return self._names[key]

    def terminal(self, pattern: str, unless: Sequence[str]) -> str:
        terminal = regex(pattern)
        if unless:
            terminal += " & ~" + regex(any_of(unless))
        if terminal not in self._names:
            self._names[terminal] = self.new_name().upper()
            self.define(self._names[terminal], [terminal])
        return self._names[terminal]

    def text_up_to(self, ending: str, never: Sequence[str]) -> str:
        """Any text, and the first match of `ending`."""
        unless = [f"{ANYTHING}{any_of(never)}{ANYTHING}"] if never else []
        return self.rule(self.terminal(f"{ANYTHING}({ending})", unless), attributes="[lazy]")

    def json(self, schema: Json) -> str:
        return self.rule("%json " + json.dumps({**schema, "x-guidance": _JSON_OPTIONS}))


def regex(pattern: str) -> str:
    if not pattern:
        return '""'
    return "/" + pattern.replace("/", r"\/") + "/"


def once_the_first_are_written(count: int) -> str:
    return f" %if is_ones([0:{count}])" if count else ""


def while_one_is_left(count: int) -> str:
    return f" %if not(is_ones([0:{count}]))"
