"""Arguments as one object, in JSON or a notation like it."""

from dataclasses import dataclass

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.escapes import escaped
from cachepin.engine.tool_calls.notation import JSON, Notation, Read
from cachepin.engine.tool_calls.patterns import GAP
from cachepin.engine.tool_calls.rules import Rules, regex
from cachepin.engine.tool_calls.value_rules import ValueRules


@dataclass(frozen=True)
class LiteralArguments:
    notation: Notation = JSON

    @property
    def value_closing(self) -> str:
        return "" if self.notation.has_escapes else self.notation.quotes[0]

    def read(self, text: str, start: int, schema: Json) -> Read:
        return self.notation.read(text, start)

    def rule(self, rules: Rules, schema: Json) -> str:
        return f"{regex(GAP)} {ValueRules(rules, self.notation).of_arguments(schema)}"

    def spell(self, text: str) -> str:
        return escaped(text) if self.notation.has_escapes else text
