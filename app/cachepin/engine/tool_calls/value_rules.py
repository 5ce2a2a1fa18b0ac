"""The grammar's rule for each kind of value.

It lets every spelling of a valid value through, with an object's keys in any order. A grammar that refused one
would not stop the call, but make the model write another. So what it cannot check without that, it leaves to
the client, whose error the model can read.
"""

import json
import re

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.escapes import JSON_ESCAPE, PYTHON_ESCAPE, any_spelling
from cachepin.engine.tool_calls.notation import BARE_KEY, Notation
from cachepin.engine.tool_calls.patterns import GAP, any_of, literal
from cachepin.engine.tool_calls.rules import MOST_MEMBERS, Rules, once_the_first_are_written, regex, while_one_is_left
from cachepin.engine.tool_calls.schemas import allowed_types, listed_values, members, other_members, within

_INTEGER = "-?(0|[1-9][0-9]{0,40})"
_NO_FRACTION = r"(\.0{1,8})?"
_NUMBER = _INTEGER + r"(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,3})?"
_KEYWORD = r"[a-zA-Z_][a-zA-Z0-9_.-]{0,200}"
_WORDS = {True: ("true", "True"), False: ("false", "False"), None: ("null", "None")}
_TYPES = ("string", "number", "boolean", "null", "object", "array")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_FORMATS_WITHOUT_ESCAPES = ("date", "date-time", "duration", "ipv4", "ipv6", "time", "uuid")
_MAY_MATCH_BEYOND_ASCII = re.compile(r"(?<!\\)\.|\[\^|\\[a-ce-zA-Z]|[^ -~]")
_LONGEST_COUNT = 1000
"""Of characters or items. A larger limit is not enforced, since it would make the grammar slow."""
_COMMA = regex(f"{GAP},{GAP}")


class ValueRules:
    def __init__(self, rules: Rules, notation: Notation) -> None:
        self._rules = rules
        self._notation = notation

    def of_arguments(self, schema: Json) -> str:
        return self._of_object(schema, as_keywords=self._notation.is_a_keyword_call)

    def of(self, schema: Json) -> str:
        return self._rules.once(json.dumps(schema), lambda: self._alternatives(schema))

    def _alternatives(self, schema: Json) -> list[str]:
        listed = listed_values(schema)
        if listed and not any(isinstance(value, dict | list) for value in listed):
            return [regex(self._spellings_of(value)) for value in listed]
        choices = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        if choices and "properties" not in schema:
            return [self.of(within(choice, schema)) for choice in choices]
        return [self._of_type(name, schema) for name in sorted(allowed_types(schema)) or _TYPES]

    def _spellings_of(self, value: str | float | bool | None) -> str:
        if isinstance(value, str):
            spelled = any_spelling(value) if self._notation.has_escapes else literal(value)
            return any_of(literal(quote) + spelled + literal(quote) for quote in self._notation.quotes)
        if value is None or isinstance(value, bool):
            return any_of(_WORDS[value][: 1 + self._notation.is_python])
        return f"{int(value)}{_NO_FRACTION}" if value == int(value) else literal(str(value))

    def _of_type(self, name: str, schema: Json) -> str:
        match name:
            case "object":
                return self._of_object(schema)
            case "array":
                return self._of_array(schema)
            case "integer":
                return self._of_integer(schema)
            case "number":
                return regex(_NUMBER)
            case "boolean":
                return regex(any_of(map(self._spellings_of, (True, False))))
            case "null":
                return regex(self._spellings_of(None))
        return self._of_string(schema)

    def _of_integer(self, schema: Json) -> str:
        bounds = {key: schema[key] for key in _BOUNDS if key in schema}
        if bounds:
            return f"{self._rules.json({'type': 'integer', **bounds})} {regex(_NO_FRACTION)}"
        return regex(_INTEGER + _NO_FRACTION)

    def _of_string(self, schema: Json) -> str:
        if not self._notation.has_escapes:
            (quote,) = map(literal, self._notation.quotes)
            return f"{regex(quote)} {self._rules.text_up_to(quote, [literal('<tool_call|>')])}"
        if _has_a_plain_shape(schema) and not self._notation.is_python:
            shape: Json = {key: schema[key] for key in ("pattern", "format", "minLength", "maxLength") if key in schema}
            return self._rules.json({"type": "string", **shape})
        return regex(self._any_string(_counted(schema.get("minLength", 0), schema.get("maxLength"))))

    def _any_string(self, count: str = "*") -> str:
        if not self._notation.is_python:
            return rf'"([^"\\\x00-\x1f]|{JSON_ESCAPE}){count}"'
        return any_of(rf"{quote}([^{quote}\\]|{PYTHON_ESCAPE}){count}{quote}" for quote in self._notation.quotes)

    def _of_array(self, schema: Json) -> str:
        item = self.of(within(None if "prefixItems" in schema else schema.get("items"), schema))
        fewest = schema.get("minItems", 0)
        most = schema.get("maxItems")
        more = "" if most == 1 else f"({_COMMA} {item}){_counted(max(fewest - 1, 0), most and most - 1)}"
        items = "" if most == 0 else f"({item} {more}){'' if fewest else '?'}"
        return f"{regex(literal('[') + GAP)} {items} {regex(GAP + literal(']'))}"

    def _of_object(self, schema: Json, *, as_keywords: bool = False) -> str:
        known = members(schema)
        others = other_members(schema)
        if len(known) > MOST_MEMBERS:
            known, others = [], {}
        brackets, sign = ("()", "=") if as_keywords else ("{}", ":")
        opening = regex(literal(brackets[0]) + GAP)
        closing = regex(GAP + literal(brackets[1]))
        if not known and others is None:
            return f"{opening} {closing}"

        member, rest = self._rules.new_name(), self._rules.new_name()
        after_key = f"{GAP}{sign}{GAP}"
        keys = [self._key(one.name, as_keywords) + after_key for one in known]
        by_key = []
        for bit, one in enumerate(known):
            by_key.append(f"{regex(keys[bit])} {self.of(one.schema)} {rest}::set_bit({bit}) %if bit_clear({bit})")
        if others is not None:
            other_key = self._rules.terminal(self._any_key(as_keywords) + after_key, unless=keys)
            by_key.append(f"{other_key} {self.of(others)} {rest}::_")
        self._rules.define(f"{member}::_", by_key)

        required = sum(one.required for one in known)
        going_on = f"{_COMMA} {member}::_{while_one_is_left(len(known)) if others is None else ''}"
        self._rules.define(f"{rest}::_", [going_on, closing + once_the_first_are_written(required)])
        return self._rules.rule(f"{opening} {member}::0", *([] if required else [f"{opening} {closing}"]))

    def _key(self, name: str, is_a_keyword: bool) -> str:
        if is_a_keyword:
            return literal(name)
        if self._notation.has_bare_keys and re.fullmatch(BARE_KEY, name):
            return any_of([literal(name), self._spellings_of(name)])
        return self._spellings_of(name)

    def _any_key(self, is_a_keyword: bool) -> str:
        if is_a_keyword:
            return _KEYWORD
        return BARE_KEY if self._notation.has_bare_keys else self._any_string()


def _has_a_plain_shape(schema: Json) -> bool:
    """Whether its pattern or format allows only ASCII. The grammar library's own strings know few escapes."""
    pattern = schema.get("pattern")
    if pattern is None:
        return schema.get("format") in _FORMATS_WITHOUT_ESCAPES
    return pattern.startswith("^") and pattern.endswith("$") and not _MAY_MATCH_BEYOND_ASCII.search(pattern)


def _counted(fewest: int, most: int | None) -> str:
    limit = "" if most is None or most > _LONGEST_COUNT else int(most)
    return f"{{{min(int(fewest), _LONGEST_COUNT)},{limit}}}"
