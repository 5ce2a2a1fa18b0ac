"""Arguments between tags, with no quotes and no escapes.

A model may forget the tag that closes a value. The value then ends where the next key or the call's
end begins, so that it never swallows them.
"""

import json
import re
from dataclasses import dataclass

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.form import Read
from cachepin.engine.tool_calls.patterns import GAP, literal, loosely
from cachepin.engine.tool_calls.rules import MOST_MEMBERS, Rules, once_the_first_are_written, regex, while_one_is_left
from cachepin.engine.tool_calls.schemas import JSON, allowed_types, bare_value, listed_strings, members

_KEY = r'[^\s<>"]{1,200}'


@dataclass(frozen=True, kw_only=True)
class TaggedArguments:
    key_opening: str
    after_key: str
    """A pattern, as are `ending`, `unclosed_ending` and `never`."""
    value_closing: str
    ending: str
    unclosed_ending: str | None = None
    """The ending as it is recognised inside a value."""
    never: str | None = None
    """What a value cannot hold, because it would be another call."""
    has_own_lines: bool = False
    """A line break stands on each side of a value, and a tag counts only at the start of a line."""

    @property
    def _closing(self) -> str:
        return literal("\n" * self.has_own_lines + self.value_closing)

    def _after_unclosed_value(self, pattern: str) -> str:
        if self.has_own_lines:
            return rf"({literal(self.value_closing)}{GAP}|\n){pattern}"
        return rf"\n?{pattern}"

    @property
    def _value_ends(self) -> dict[str, str]:
        ends = {"closed": self._closing, "at_key": self._after_unclosed_value(literal(self.key_opening))}
        if self.unclosed_ending:
            ends["at_end"] = self._after_unclosed_value(self.unclosed_ending)
        return ends

    def read(self, text: str, start: int, schema: Json) -> Read | None:
        schemas = {member.name: member.schema for member in members(schema)}
        key_pattern = re.compile(f"{loosely(self.key_opening)}(?P<key>{_KEY}){self.after_key}")
        value_end = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in self._value_ends.items()))
        arguments: Json = {}
        position = start
        while True:
            ended = re.compile(self.ending).match(text, position)
            if ended:
                return Read(arguments, ended.end())
            key = key_pattern.match(text, position)
            if key is None or key["key"] in arguments:
                return None
            value_schema = schemas.get(key["key"], {})
            end_of_json = _end_of_json(text, key.end(), value_schema)
            end = value_end.search(text, end_of_json)
            if end is None or (self.never and re.search(self.never, text[end_of_json : end.start()])):
                return None
            value = text[key.end() : end.start()]
            if self.has_own_lines:
                value = value.removeprefix("\n")
            arguments[key["key"]] = bare_value(value, value_schema)
            if end.lastgroup == "at_end":
                return Read(arguments, end.end())
            position = end.end() - len(self.key_opening) if end.lastgroup == "at_key" else end.end()

    def rule(self, rules: Rules, schema: Json) -> str:
        """Each key once, in any order, and the required ones before the end."""
        known = members(schema)
        if "properties" not in schema or len(known) > MOST_MEMBERS:
            return self._rule_for_any_keys(rules)
        if not known:
            return regex(self.ending)
        start, keys, text = (rules.new_name() for _ in range(3))
        may_go_on = while_one_is_left(len(known))
        may_end = once_the_first_are_written(sum(member.required for member in known))
        rules.define(
            f"{start}::_", [f"{regex(loosely(self.key_opening))} {keys}::_{may_go_on}", regex(self.ending) + may_end]
        )

        by_key = []
        for bit, member in enumerate(known):
            value = self._typed_value(rules, member.schema)
            rest = f"{value} {start}" if value else text
            key = regex(literal(member.name) + self.after_key)
            by_key.append(f"{key} {rest}::set_bit({bit}) %if bit_clear({bit})")
        rules.define(f"{keys}::_", by_key)

        sequels = {"closed": f" {start}::_", "at_key": f" {keys}::_{may_go_on}", "at_end": may_end}
        rules.define(f"{text}::_", [self._text(rules, end) + sequels[end] for end in self._value_ends])
        return f"{start}::0"

    def _rule_for_any_keys(self, rules: Rules) -> str:
        key = regex(loosely(self.key_opening) + _KEY + self.after_key)
        return f"({key} {self._text(rules, 'closed')})* {regex(self.ending)}"

    def _text(self, rules: Rules, end: str) -> str:
        others = [pattern for name, pattern in self._value_ends.items() if name != end]
        return rules.text_up_to(self._value_ends[end], [*others, *filter(None, [self.never])])

    def _typed_value(self, rules: Rules, schema: Json) -> str | None:
        """With its closing tag. None for free text."""
        line_break = literal("\n" * self.has_own_lines)
        strings = listed_strings(schema)
        types = allowed_types(schema)
        if strings:
            return regex(f"{line_break}({'|'.join(map(literal, strings))}){self._closing}")
        if not types or "string" in types:
            return None
        if types == {"boolean"}:
            return regex(f"{line_break}([Tt]rue|[Ff]alse){self._closing}")
        return f"{regex(line_break)} {rules.json(schema)} {regex(self._closing)}"


def _end_of_json(text: str, start: int, schema: Json) -> int:
    """A string inside a list may hold any tag. `start` if the value is no JSON."""
    types = allowed_types(schema)
    if not types or "string" in types:
        return start
    try:
        _, end = JSON.raw_decode(text, start + text.startswith("\n", start))
    except json.JSONDecodeError as error:
        return len(text) if error.msg.startswith("Unterminated") or error.pos == len(text) else start
    except (ValueError, RecursionError):
        return start
    return end
