"""What a tool's JSON schema allows."""

from typing import Any, NamedTuple

from cachepin.engine.request import Json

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
    for name, inner in (dict.fromkeys(required, True) | (schema.get("properties") or {})).items():
        found.append(Member(name, within(inner, definitions), name in required))
    return sorted(found, key=lambda member: not member.required)


def other_members(schema: Json) -> Json | None:
    """The schema of those that it does not name. None if it allows none."""
    others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
    return None if others is False else within(others, schema)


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


def listed_values(schema: Json) -> list[Any]:
    """Empty unless the value has to be one of a few."""
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))
