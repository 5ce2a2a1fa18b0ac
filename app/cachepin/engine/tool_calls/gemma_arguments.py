"""Arguments like JSON, but with bare keys, and with strings between quote tokens."""

import json
import re

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.form import Read
from cachepin.engine.tool_calls.patterns import literal
from cachepin.engine.tool_calls.rules import MOST_MEMBERS, Rules, once_the_first_are_written, regex, while_one_is_left
from cachepin.engine.tool_calls.schemas import JSON, allowed_types, alternatives, listed_strings, members, within

_QUOTE = '<|"|>'
_CLOSING = "<tool_call|>"
_ARGUMENTS = re.compile(rf"(?:(?>{literal(_QUOTE)}.*?{literal(_QUOTE)})|[^<])*+", re.DOTALL)
_BARE_KEY = re.compile(r"(?<=[{,])\s*(?P<key>[^{}\[\],:]+):")
_PYTHON_NONE = re.compile(r'\bNone\b(?!")')
_INTEGER = "-?(0|[1-9][0-9]{0,40})"
_SCALARS = {
    "integer": _INTEGER,
    "number": _INTEGER + r"(\.[0-9]{1,40})?([eE](-[0-9]{1,3}|\+?[0-9]{1,2}))?",
    "boolean": "true|false",
    "null": "null|None",
}
_DEEPEST = 6
"""Below this, any value is allowed. A schema may refer to itself."""


class GemmaArguments:
    value_closing = _QUOTE

    def read(self, text: str, start: int, schema: Json) -> Read | None:
        written = _ARGUMENTS.match(text, start)
        if written is None or _CLOSING in written.group():
            return None
        try:
            arguments = JSON.decode(_as_json(written.group()))
        except (ValueError, RecursionError):
            return None
        return Read(arguments, written.end()) if isinstance(arguments, dict) else None

    def rule(self, rules: Rules, schema: Json) -> str:
        return _Values(rules).of_object(schema, depth=0)


def _as_json(arguments: str) -> str:
    parts = []
    in_string = False
    for part in arguments.split(_QUOTE):
        if in_string:
            parts.append(json.dumps(part))
        else:
            with_quoted_keys = _BARE_KEY.sub(lambda match: json.dumps(match["key"]) + ":", part)
            parts.append(_PYTHON_NONE.sub("null", with_quoted_keys))
        in_string = not in_string
    return "".join(parts)


class _Values:
    """The grammar's rule for each kind of value."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._string = f"{regex(literal(_QUOTE))} {rules.text_up_to(literal(_QUOTE), [literal(_CLOSING)])}"
        self._any = rules.new_name()
        member = rules.rule(f"{regex('[a-zA-Z0-9_.$-]{1,200}:')} {self._any}")
        self._any_object = rules.rule(f'"{{" ({member} ("," {member})*)? "}}"')
        scalars = [regex(_SCALARS[name]) for name in ("number", "boolean", "null")]
        rules.define(self._any, [self._string, self._any_object, self._array_of(self._any), *scalars])

    def of(self, schema: Json, depth: int) -> str:
        if depth > _DEEPEST:
            return self._any
        found = []
        for one in alternatives(schema):
            strings = listed_strings(one)
            if strings:
                found += [regex(literal(_QUOTE + string + _QUOTE)) for string in strings]
            else:
                found += [self._of_type(name, one, depth) for name in sorted(allowed_types(one))] or [self._any]
        return self._rules.rule(*found)

    def _of_type(self, name: str, schema: Json, depth: int) -> str:
        if name == "object":
            return self.of_object(schema, depth)
        if name == "array":
            return self._array_of(self.of(within(schema.get("items"), schema), depth + 1))
        return regex(_SCALARS[name]) if name in _SCALARS else self._string

    def _array_of(self, item: str) -> str:
        return f'"[" ({item} ("," {item})*)? "]"'

    def of_object(self, schema: Json, depth: int) -> str:
        known = members(schema)
        if "properties" not in schema or len(known) > MOST_MEMBERS:
            return self._any_object
        if not known:
            return '"{" "}"'
        required = sum(member.required for member in known)
        keys = self._rules.new_name()
        rest = self._rules.new_name()
        by_key = []
        for bit, member in enumerate(known):
            written = f"{regex(literal(member.name + ':'))} {self.of(member.schema, depth + 1)}"
            by_key.append(f"{written} {rest}::set_bit({bit}) %if bit_clear({bit})")
        self._rules.define(f"{keys}::_", by_key)
        going_on = f'"," {keys}::_{while_one_is_left(len(known))}'
        self._rules.define(f"{rest}::_", [going_on, '"}"' + once_the_first_are_written(required)])
        return self._rules.rule(f'"{{" {keys}::0', *([] if required else ['"{" "}"']))
