"""gpt-oss, whose reply is a series of messages, each with a header that names its channel and recipient."""

import json
import re

from cachepin.engine.families.family import Family, Piece, Schemas, Words, json_call
from cachepin.engine.families.tagged import safe_length
from cachepin.engine.request import Json

_BODY, _END = "<|message|>", re.compile(r"<\|(?:end|call|return)\|>")
_ENDS = ("<|end|>", "<|call|>", "<|return|>")
_RECIPIENT = re.compile(r"to=(?:functions\.)?([^\s<]+)")


class ChannelParser:
    def __init__(self, prompt_end: str, schemas: Schemas) -> None:
        self.thinking = False
        self._held = ""
        self._header: str | None = None

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        pieces: list[Piece] = []
        while self._header is not None or self._read_header():
            if end := self._end_of_message():
                pieces += self._pieces(self._held[: end.start()])
                self._held, self._header, self.thinking = self._held[end.end() :], None, False
                continue
            if not self._recipient():
                ready = safe_length(self._held, _ENDS)
                pieces += self._pieces(self._held[:ready])
                self._held = self._held[ready:]
            break
        return pieces

    def finish(self) -> list[Piece]:
        return [] if self._header is None and "<|" in self._held else self._pieces(self._held)

    def _read_header(self) -> bool:
        if _BODY in self._held:
            self._header, _, self._held = self._held.partition(_BODY)
            self.thinking = "analysis" in self._header and not self._recipient()
        return self._header is not None

    def _recipient(self) -> str | None:
        return match[1] if (match := _RECIPIENT.search(self._header or "")) else None

    def _end_of_message(self) -> re.Match[str] | None:
        ends = _END.finditer(self._held)
        return next((end for end in ends if not self._recipient() or self._call(self._held[: end.start()])), None)

    def _call(self, arguments: str) -> Piece | None:
        return json_call(f'{{"name": {json.dumps(self._recipient())}, "arguments": {arguments}}}')

    def _pieces(self, body: str) -> list[Piece]:
        if self._recipient() and (call := self._call(body)):
            return [call]
        return [Words("thinking" if self.thinking else "text", body)] if body else []


def _arrange(messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]]:
    """The template takes one call a turn, and with it either text or thinking."""
    results = {message["tool_call_id"]: message for message in messages if message["role"] == "tool"}
    arranged = []
    for message in messages:
        thinking = message.get("reasoning_content")
        for index, call in enumerate(message.get("tool_calls", ())):
            before = "\n\n".join(filter(None, (thinking, message["content"]))) if index == 0 else ""
            arranged.append({"role": "assistant", "content": before, "tool_calls": [call]})
            arranged += [results[call["id"]]] if call["id"] in results else []
        if message["role"] != "tool" and not message.get("tool_calls"):
            arranged.append(message | ({"thinking": thinking} if thinking else {}))
    return arranged, tools


_FINAL = "<|channel|>final<|message|>"
FAMILY = Family(
    sign="<|channel|>",
    parser=ChannelParser,
    end_of_thinking=f"<|end|><|start|>assistant{_FINAL}",
    call_opening="",
    json_opening=_FINAL,
    arrange=_arrange,
)
