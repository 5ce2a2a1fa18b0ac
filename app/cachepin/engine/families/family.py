"""What a family is, and what its parser gives."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from cachepin.engine.request import Json

Schemas = Mapping[str, Json]


class Words(NamedTuple):
    kind: Literal["text", "thinking"]
    text: str


class Call(NamedTuple):
    name: str
    arguments: Json


Piece = Words | Call


class Parser(Protocol):
    thinking: bool

    def feed(self, text: str) -> list[Piece]: ...

    def finish(self) -> list[Piece]: ...


@dataclass(frozen=True)
class Family:
    sign: str
    """Text that only this family's templates hold."""
    parser: Callable[[str, Schemas], Parser]
    """Takes the end of the prompt, which may have opened the thinking, and the tools' schemas."""
    end_of_thinking: str = "\n</think>\n\n"
    call_opening: str = "<tool_call>"
    json_opening: str = ""
    """What the reply has to begin with before a grammar takes over."""
    arrange: Callable[[list[Json], list[Json]], tuple[list[Json], list[Json]]] = lambda messages, tools: (
        messages,
        tools,
    )


def json_call(text: str) -> Call | None:
    try:
        match json.loads(text, strict=False):
            case {"name": str(name), **rest}:
                arguments = rest.get("arguments", rest.get("parameters", {}))
                arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
                return Call(name, arguments) if isinstance(arguments, dict) else None
    except (ValueError, RecursionError):
        pass
    return None


def typed(text: str, schemas: Schemas, tool: str, parameter: str) -> Any:
    """Formats that write values bare need the schema to tell 3 from "3". A string stays exactly as it is."""
    schema = schemas.get(tool, {}).get("properties", {}).get(parameter, {})
    options = (
        [one for one in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(one, dict)]
        if isinstance(schema, dict)
        else []
    )
    kinds = {
        kind for one in options for kind in (one["type"] if isinstance(one.get("type"), list) else [one.get("type")])
    }
    if any(text in one.get("enum", ()) for one in options) or kinds - {None} == {"string"}:
        return text
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text.strip(), text), strict=False)
    except (ValueError, RecursionError):
        return text
    fits = {
        type(None): {"null"},
        bool: {"boolean"},
        int: {"integer", "number"},
        float: {"number"},
        list: {"array"},
        dict: {"object"},
    }
    return text if isinstance(value, str) or ("string" in kinds and not kinds & fits[type(value)]) else value
