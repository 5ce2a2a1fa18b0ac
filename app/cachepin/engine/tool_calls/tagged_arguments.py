"""Arguments between tags, with no quotes and no escapes.

A model may forget the tag that closes a value. The value then ends where the next key or the call's
end begins, so that it never swallows them.
"""

import json
import re
from dataclasses import dataclass

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.escapes import escaped
from cachepin.engine.tool_calls.notation import PYTHON, Read, quoted
from cachepin.engine.tool_calls.patterns import GAP, any_of, literal, loosely
from cachepin.engine.tool_calls.rules import MOST_MEMBERS, Rules, once_the_first_are_written, regex, while_one_is_left
from cachepin.engine.tool_calls.schemas import allowed_types, alternatives, listed_values, members, other_members
from cachepin.engine.tool_calls.value_rules import ValueRules

_KEY = r'[^\n<>"]{1,200}'
_LIST_OR_OBJECT = re.compile(r"\s*[\[{]")
_LONGEST_END = 120
"""In characters, of what may end a value."""
_SCHEMA_TYPES = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}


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

    def spell(self, text: str) -> str:
        return text

    def read(self, text: str, start: int, schema: Json) -> Read:
        schemas = {member.name: member.schema for member in members(schema)}
        key_pattern = re.compile(f"{loosely(self.key_opening)}(?P<key>{_KEY}){self.after_key}")
        ending = re.compile(self.ending)
        written: list[str] = []
        position = start
        while key := key_pattern.match(text, position):
            value_schema = schemas.get(key["key"], other_members(schema) or {})
            end = self._end_of_value(text, key.end(), value_schema)
            if end is None:
                if allowed_types(value_schema) == {"string"}:
                    written.append(f'{quoted(key["key"])}: "{escaped(self._certain_part(text[key.end() :]))}')
                return Read("{" + ", ".join(written))
            value = self._without_its_line_break(text[key.end() : end.start()])
            written.append(f"{quoted(key['key'])}: {_as_json(value, value_schema)}")
            if end.lastgroup == "at_end":
                return Read("{" + ", ".join(written) + "}", end.end())
            position = end.end() - len(self.key_opening) if end.lastgroup == "at_key" else end.end()
        ended = ending.match(text, position)
        return Read("{" + ", ".join(written) + "}", ended.end()) if ended else Read("{" + ", ".join(written))

    def _end_of_value(self, text: str, start: int, schema: Json) -> re.Match[str] | None:
        types = allowed_types(schema)
        if types and "string" not in types and _LIST_OR_OBJECT.match(text, start):
            start = PYTHON.read(text, start).end or len(text)  # a string in there may hold any tag
        ends = "|".join(f"(?P<{name}>{pattern})" for name, pattern in self._value_ends.items())
        return re.compile(ends).search(text, start)

    def _certain_part(self, value: str) -> str:
        """Without an end that may turn out to be a tag."""
        first_characters = literal(self.value_closing[0] + self.key_opening[0])
        tag = re.compile(rf"\n?[{first_characters}]|\n\Z").search(value, max(len(value) - _LONGEST_END, 0))
        return self._without_its_line_break(value[: tag.start()] if tag else value)

    def _without_its_line_break(self, value: str) -> str:
        return value.removeprefix("\n" * self.has_own_lines)

    def rule(self, rules: Rules, schema: Json) -> str:
        """Each key once, in any order, and the required ones before the end."""
        known = members(schema)
        others = other_members(schema)
        if len(known) > MOST_MEMBERS:
            known, others = [], {}
        if not known and others is None:
            return regex(self.ending)
        start, keys, text = (rules.new_name() for _ in range(3))
        may_go_on = while_one_is_left(len(known)) if others is None else ""
        may_end = once_the_first_are_written(sum(member.required for member in known))
        rules.define(
            f"{start}::_", [f"{regex(loosely(self.key_opening))} {keys}::_{may_go_on}", regex(self.ending) + may_end]
        )

        known_keys = [literal(member.name) + self.after_key for member in known]
        by_key = []
        for bit, member in enumerate(known):
            value = self._typed_value(rules, member.schema)
            rest = f"{value} {start}" if value else text
            by_key.append(f"{regex(known_keys[bit])} {rest}::set_bit({bit}) %if bit_clear({bit})")
        if others is not None:
            by_key.append(f"{rules.terminal(_KEY + self.after_key, unless=known_keys)} {text}::_")
        rules.define(f"{keys}::_", by_key)

        sequels = {"closed": f" {start}::_", "at_key": f" {keys}::_{may_go_on}", "at_end": may_end}
        rules.define(f"{text}::_", [self._text(rules, end) + sequels[end] for end in self._value_ends])
        return f"{start}::0"

    def _text(self, rules: Rules, end: str) -> str:
        others = [pattern for name, pattern in self._value_ends.items() if name != end]
        return rules.text_up_to(self._value_ends[end], [*others, *filter(None, [self.never])])

    def _typed_value(self, rules: Rules, schema: Json) -> str | None:
        """With its closing tag. None for free text."""
        line_break = literal("\n" * self.has_own_lines)
        listed = listed_values(schema)
        types = allowed_types(schema)
        if listed and all(isinstance(value, str) for value in listed):
            return regex(f"{line_break}{any_of(map(literal, listed))}{self._closing}")
        if not types or "string" in types:
            return None
        return f"{regex(line_break)} {ValueRules(rules, PYTHON).of(schema)} {regex(self._closing)}"


def _as_json(text: str, schema: Json) -> str:
    """Without quotes, only the schema can tell 3 from "3". A string stays exactly as it was written."""
    types = allowed_types(schema)
    if types == {"string"} or any(text in listed_values(one) for one in alternatives(schema)):
        return quoted(text)
    in_a_list = f"[{text}]"
    read = PYTHON.read(in_a_list, 0)
    values = json.loads(read.json) if read.end == len(in_a_list) else []
    if len(values) != 1 or isinstance(values[0], str):  # any quotes are part of it
        return quoted(text)
    if "string" in types and types.isdisjoint(_SCHEMA_TYPES[type(values[0])]):
        return quoted(text)
    return read.json[1:-1]
