"""How a family writes its calls. One section holds one call, or in some families several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.notation import Read
from cachepin.engine.tool_calls.patterns import GAP, literal
from cachepin.engine.tool_calls.rules import Rules, regex

Schemas = Mapping[str, Json]
"""The input schema of each tool, by the tool's name."""
_REST_OF_THE_LAST_TOKEN = GAP + r"[<\[|]{0,2}"
"""It may go on with a line break, or with the beginning of the next tag."""


class Arguments(Protocol):
    @property
    def value_closing(self) -> str:
        """The tag that ends a string, if there is one."""

    def read(self, text: str, start: int, schema: Json) -> Read: ...

    def rule(self, rules: Rules, schema: Json) -> str: ...

    def spell(self, text: str) -> str:
        """As it stands inside a string."""


@dataclass(frozen=True, kw_only=True)
class Form:
    opening: str
    is_ordinary_text: bool = False
    """The opening then counts only before a tool's name."""
    before_name: str
    """A pattern, as are `after_name`, `between` and each part of `closing`."""
    after_name: str
    arguments: Arguments
    between: str | None = None
    """From one call's arguments to the next one's name, where a section holds several."""
    closing: tuple[str, ...] = ()
    """The reply may end before any of its parts."""

    def grammar(self, schemas: Schemas) -> str:
        """For the text that follows the opening."""
        rules = Rules()
        by_tool = []
        for name, schema in schemas.items():
            by_tool.append(f"{regex(literal(name) + self.after_name)} {self.arguments.rule(rules, schema)}")
        call = rules.rule(*by_tool)
        more_calls = "" if self.between is None else f"({regex(self.between)} {call})*"
        closing = _REST_OF_THE_LAST_TOKEN
        for part in reversed(self.closing):
            closing = f"({part}{closing})?"
        return rules.source(f"{regex(self.before_name)} {call} {more_calls} {regex(closing)}")
