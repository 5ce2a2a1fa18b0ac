"""gpt-oss. Its reply is a series of messages, each with a header that names a channel and perhaps a tool.

<|channel|>analysis<|message|>I should look.<|end|>
<|start|>assistant<|channel|>commentary to=functions.Read<|message|>{"path": "a.py"}<|call|>
"""

import re

from cachepin.engine.conversation import Chat, join_paragraphs
from cachepin.engine.families.calls import call_with_json_arguments
from cachepin.engine.families.family import Call, Family, Piece, Schemas, Text, Thought
from cachepin.engine.request import Json
from cachepin.engine.scanning import safe_length

_END_OF_HEADER = "<|message|>"
_END_TAGS = ("<|end|>", "<|call|>", "<|return|>")
_ANY_END_TAG = re.compile("|".join(re.escape(tag) for tag in _END_TAGS))
_RECIPIENT = re.compile(r"to=(?:functions\.)?(?P<tool>[^\s<]+)")
_FINAL_HEADER = "<|channel|>final<|message|>"


class ChannelParser:
    def __init__(self, prompt_end: str, schemas: Schemas) -> None:
        self.thinking = False
        self._held = ""
        """What has been fed, but not yet turned into pieces."""
        self._in_body = False
        self._tool: str | None = None
        """The tool that the current message calls."""

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        pieces: list[Piece] = []
        while True:
            if not self._in_body:
                if _END_OF_HEADER not in self._held:
                    return pieces
                self._begin_message()
            end_tag = self._find_end_tag()
            if end_tag is None:
                return pieces + self._take_safe_prose()
            pieces += self._end_message(end_tag)

    def finish(self) -> list[Piece]:
        is_unfinished_header = not self._in_body and "<|" in self._held
        if is_unfinished_header:
            return []
        return self._pieces_of(self._held)

    def _begin_message(self) -> None:
        header, _, self._held = self._held.partition(_END_OF_HEADER)
        self._in_body = True
        recipient = _RECIPIENT.search(header)
        if recipient:
            self._tool = recipient["tool"]
        else:
            self.thinking = "analysis" in header

    def _end_message(self, end_tag: re.Match[str]) -> list[Piece]:
        pieces = self._pieces_of(self._held[: end_tag.start()])
        self._held = self._held[end_tag.end() :]
        self._in_body = False
        self._tool = None
        self.thinking = False
        return pieces

    def _find_end_tag(self) -> re.Match[str] | None:
        """An argument may contain an end tag, so a call ends only at one that follows whole JSON."""
        for end_tag in _ANY_END_TAG.finditer(self._held):
            if self._tool is None or self._read_call(self._held[: end_tag.start()]):
                return end_tag
        return None

    def _take_safe_prose(self) -> list[Piece]:
        """Text and thinking are passed on as they come. A call waits until it is whole."""
        if self._tool is not None:
            return []
        ready = self._held[: safe_length(self._held, _END_TAGS)]
        self._held = self._held.removeprefix(ready)
        return self._pieces_of(ready)

    def _read_call(self, body: str) -> Call | None:
        if self._tool is None:
            return None
        return call_with_json_arguments(self._tool, body)

    def _pieces_of(self, body: str) -> list[Piece]:
        if not body:
            return []
        call = self._read_call(body)
        if call:
            return [call]
        if self.thinking:
            return [Thought(body)]
        return [Text(body)]


def _arrange(chat: Chat) -> Chat:
    """The template takes only one call in a turn, and expects its result right after it."""
    results = {message["tool_call_id"]: message for message in chat.messages if message["role"] == "tool"}
    messages = []
    for message in chat.messages:
        if message["role"] == "tool":
            continue
        if message.get("tool_calls"):
            messages += _one_turn_per_call(message, results)
        elif message.get("reasoning_content"):
            messages.append({**message, "thinking": message["reasoning_content"]})
        else:
            messages.append(message)
    return Chat(messages, chat.tools)


def _one_turn_per_call(message: Json, results: dict[str, Json]) -> list[Json]:
    # Beside a call, the template takes either text or thinking, but not both.
    content = join_paragraphs([message.get("reasoning_content"), message["content"]])
    turns = []
    for call in message["tool_calls"]:
        turns.append({"role": "assistant", "content": content, "tool_calls": [call]})
        content = ""  # only the first call has any
        if call["id"] in results:
            turns.append(results[call["id"]])
    return turns


FAMILY = Family(
    marker="<|channel|>",
    parser=ChannelParser,
    end_of_thinking=f"<|end|><|start|>assistant{_FINAL_HEADER}",
    call_opening="",
    answer_opening=_FINAL_HEADER,
    arrange=_arrange,
)
