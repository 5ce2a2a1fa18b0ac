"""Reads a tool call that is written as JSON, or an argument that is written as bare text."""

import json
from typing import Any

from cachepin.engine.families.family import Call, Schemas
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


def json_call(text: str) -> Call | None:
    """None unless `text` is one whole call."""
    try:
        # Not strict, because models write real line breaks inside strings.
        call = json.loads(text, strict=False)
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return None
        arguments = call.get("arguments", call.get("parameters", {}))
        if isinstance(arguments, str):
            arguments = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    if not isinstance(arguments, dict):
        return None
    return Call(call["name"], arguments)


def call_with_json_arguments(name: str, arguments: str) -> Call | None:
    return json_call(f'{{"name": {json.dumps(name)}, "arguments": {arguments}}}')


def bare_argument(text: str, schemas: Schemas, tool: str, parameter: str) -> Any:
    """Without quotes, only the schema can tell 3 from "3". A string is returned exactly as it was written."""
    schema = schemas.get(tool, {}).get("properties", {}).get(parameter, {})
    alternatives = _alternatives(schema)
    types = _allowed_types(alternatives)
    is_listed = any(text in alternative.get("enum", ()) for alternative in alternatives)
    if is_listed or types == {"string"}:
        return text

    try:
        value = json.loads(_PYTHON_WORDS.get(text.strip(), text), strict=False)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, str):  # the quotes are part of it
        return text
    if "string" in types and types.isdisjoint(_SCHEMA_TYPES[type(value)]):
        return text
    return value


def _alternatives(schema: Any) -> list[Json]:
    if not isinstance(schema, dict):  # true and false are schemas too
        return []
    candidates = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    return [candidate for candidate in candidates if isinstance(candidate, dict)]


def _allowed_types(alternatives: list[Json]) -> set[str]:
    types: set[str] = set()
    for alternative in alternatives:
        named = alternative.get("type")
        if isinstance(named, list):
            types.update(named)
        elif named is not None:
            types.add(named)
    return types
