"""The fields of a Messages request that a local model uses. Any other is accepted, and ignored."""

from typing import Annotated, Any, Literal

import msgspec

from cachepin.messages.api_error import ApiError
from cachepin.messages.body import decode

Json = dict[str, Any]


class Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Json] = ""


class Tool(msgspec.Struct):
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    """None for a tool that only Anthropic's servers can run."""
    defer_loading: bool | None = False


class ToolChoice(msgspec.Struct, frozen=True):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool = False


class Thinking(msgspec.Struct, frozen=True):
    type: str = "disabled"
    budget_tokens: int | None = None


class Format(msgspec.Struct):
    schema: Json


class Output(msgspec.Struct):
    effort: str | None = None
    format: Format | None = None


class Request(msgspec.Struct, kw_only=True):
    messages: Annotated[list[Message], msgspec.Meta(min_length=1)]
    max_tokens: Annotated[int, msgspec.Meta(ge=0)] = 2**31
    system: str | list[Json] | None = None
    tools: list[Tool] | None = None
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: Output | None = None
    output_format: Format | None = None
    stop_sequences: list[Annotated[str, msgspec.Meta(min_length=1)]] | None = None
    temperature: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    top_p: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    top_k: Annotated[int, msgspec.Meta(ge=0, le=2**30)] | None = None
    stream: bool | None = False

    @property
    def choice(self) -> ToolChoice:
        return self.tool_choice or ToolChoice()

    @property
    def schemas(self) -> dict[str, Json]:
        return {tool.name: tool.input_schema for tool in self.tools or () if tool.input_schema is not None}

    @property
    def forces_call(self) -> bool:
        return self.choice.type in ("any", "tool")

    @property
    def reply_schema(self) -> Json | None:
        """What the whole reply has to be, as JSON."""
        if not self.forces_call:
            wanted = (self.output_config and self.output_config.format) or self.output_format
            return wanted.schema if wanted else None
        calls = [_call_schema(*tool) for tool in self.schemas.items() if self.choice.name in (None, tool[0])]
        if not calls:
            raise ApiError(400, "tool_choice asks for a tool that is not in tools.")
        return calls[0] if len(calls) == 1 else {"anyOf": calls}

    @property
    def thinks(self) -> bool:
        free = self.reply_schema is None and self.messages[-1].role != "assistant"
        return free and self.thinking is not None and self.thinking.type != "disabled"


def _call_schema(name: str, schema: Json) -> Json:
    # An id of its own keeps the references inside the tool's schema pointing at that schema.
    arguments = {"additionalProperties": "properties" not in schema, "$id": f"urn:tool:{name.encode().hex()}"} | schema
    properties = {"name": {"const": name}, "arguments": arguments | {"type": "object"}}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def read_request(body: bytes) -> Request:
    try:
        return msgspec.convert(decode(body), Request)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise ApiError(400, f"This is no valid Messages request: {cause}.") from None
