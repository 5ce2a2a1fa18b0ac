"""The fields of a Messages request that a local model uses. Any other field is accepted, and ignored."""

from enum import StrEnum
from typing import Annotated, Any

import msgspec

from cachepin.messages.api_error import ApiError
from cachepin.messages.body import decode

Json = dict[str, Any]


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    SYSTEM = "system"


class ChoiceType(StrEnum):
    AUTO = "auto"
    ANY = "any"
    TOOL = "tool"
    NONE = "none"


class Message(msgspec.Struct):
    role: Role
    content: str | list[Json] = ""


class Tool(msgspec.Struct):
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    """None for a tool that only Anthropic's servers can run."""
    defer_loading: bool | None = False


class ToolChoice(msgspec.Struct, frozen=True):
    type: ChoiceType = ChoiceType.AUTO
    name: str | None = None
    disable_parallel_tool_use: bool = False


class Thinking(msgspec.Struct, frozen=True):
    type: str = "disabled"
    """Any other value switches it on, also one that we do not know."""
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
    def forces_call(self) -> bool:
        return self.choice.type in (ChoiceType.ANY, ChoiceType.TOOL)

    @property
    def forbids_calls(self) -> bool:
        return self.choice.type is ChoiceType.NONE

    @property
    def callable_schemas(self) -> dict[str, Json]:
        """The input schema of each tool that the model may call now, by the tool's name."""
        only = self.choice.name if self.forces_call else None
        schemas = {}
        for tool in self.tools or ():
            if tool.input_schema is not None and not self.forbids_calls and only in (None, tool.name):
                schemas[tool.name] = _closed(tool.input_schema) if self.forces_call else tool.input_schema
        if self.forces_call and not schemas:
            raise ApiError(400, "tool_choice asks for a tool that is not in tools.")
        return schemas

    @property
    def reply_schema(self) -> Json | None:
        """The JSON schema that the whole reply has to follow, if there is one."""
        if self.forces_call:
            return None
        if self.output_config and self.output_config.format:
            return self.output_config.format.schema
        if self.output_format:
            return self.output_format.schema
        return None

    @property
    def is_free_form(self) -> bool:
        """Neither a schema nor a forced call shapes the reply, and the client has not written its beginning."""
        return not self.forces_call and self.reply_schema is None and self.messages[-1].role is not Role.ASSISTANT

    @property
    def thinks(self) -> bool:
        asks_for_thinking = self.thinking is not None and self.thinking.type != "disabled"
        return self.is_free_form and asks_for_thinking


def _closed(schema: Json) -> Json:
    """A model that was made to call may know no better than to invent keys for ever."""
    names_all_keys = "properties" in schema and schema.keys().isdisjoint({"allOf", "anyOf", "oneOf"})
    return {"additionalProperties": False, **schema} if names_all_keys else schema


def read_request(body: bytes) -> Request:
    try:
        return msgspec.convert(decode(body), Request)
    except RecursionError:
        raise ApiError(400, "This is no valid Messages request: it is nested too deeply.") from None
    except ValueError as error:
        raise ApiError(400, f"This is no valid Messages request: {error}.") from None
