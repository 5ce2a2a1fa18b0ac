"""What a tool's JSON schema allows, and what an argument without quotes therefore means."""

import ast
import json
import math
from typing import Any, NamedTuple, NoReturn

from cachepin.engine.request import Json

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
"""Templates are rendered by Python, so models have learnt its spelling too."""
_SCHEMA_TYPES = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}
_DEFINITIONS = ("$defs", "definitions")


class Member(NamedTuple):
    name: str
    schema: Json
    required: bool


def members(schema: Json) -> list[Member]:
    """The required ones first. Each schema stands alone, with the definitions that it may refer to."""
    definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
    required = schema.get("required") or ()
    found = []
    for name, inner in (schema.get("properties") or {}).items():
        found.append(Member(name, within(inner, definitions), name in required))
    return sorted(found, key=lambda member: not member.required)


def within(inner: Any, outer: Json) -> Json:
    definitions = {key: outer[key] for key in _DEFINITIONS if key in outer}
    if not isinstance(inner, dict):  # true and false are schemas too
        return definitions
    place, _, name = str(inner.get("$ref", "")).removeprefix("#/").partition("/")
    referred = definitions.get(place, {}).get(name)
    return definitions | (referred if isinstance(referred, dict) else inner)


def alternatives(schema: Json) -> list[Json]:
    listed = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    return [within(one, schema) for one in listed] or [schema]


def allowed_types(schema: Json) -> set[str]:
    """Empty if it allows any."""
    types: set[str] = set()
    for alternative in alternatives(schema):
        named = alternative.get("type", schema.get("type"))
        if named is None:
            return set()
        types.update(named if isinstance(named, list) else [named])
    return types


def listed_strings(schema: Json) -> list[str]:
    """Empty unless the value has to be one of a few strings."""
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return list(values) if all(isinstance(value, str) for value in values) else []


def _refuse(text: str) -> NoReturn:
    raise ValueError(text)


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse(text)


JSON = json.JSONDecoder(strict=False, parse_constant=_refuse, parse_float=_finite)
"""Not strict, because models write real line breaks inside strings."""


def bare_value(text: str, schema: Json) -> Any:
    """Without quotes, only the schema can tell 3 from "3". A string is returned exactly as it was written."""
    types = allowed_types(schema)
    is_listed = any(text in alternative.get("enum", ()) for alternative in alternatives(schema))
    if is_listed or types == {"string"}:
        return text
    try:
        value = JSON.decode(_PYTHON_WORDS.get(text.strip(), text))
    except (ValueError, RecursionError):
        return _as_python_writes_it(text) if types and types <= {"array", "object"} else text
    if isinstance(value, str):  # the quotes are part of it
        return text
    if "string" in types and types.isdisjoint(_SCHEMA_TYPES[type(value)]):
        return text
    return value


def _as_python_writes_it(text: str) -> Any:
    """Seed's template shows lists so."""
    try:
        return JSON.decode(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
