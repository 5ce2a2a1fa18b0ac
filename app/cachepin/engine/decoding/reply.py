"""Turns the bytes that the model writes into thinking, text and tool calls, and decides why the reply ended."""

import codecs

from cachepin.engine.decoding.scanning import find_first, safe_length
from cachepin.engine.events import BlockType, EventWriter, StopReason
from cachepin.engine.families.family import Parser, Piece, Syntax, Text, Thought
from cachepin.engine.families.verbatim import TextParser
from cachepin.engine.request import Request
from cachepin.engine.tool_calls.open_call import CallPart, OpenCall


class Reply:
    def __init__(self, request: Request, syntax: Syntax, prompt_end: str, model: str) -> None:
        self.events = EventWriter(model)
        self.parser = _choose_parser(request, syntax, prompt_end)
        self.stop_reason: StopReason | None = None
        """Set once the reply has to end, although the model would go on."""
        self._request = request
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._has_called = False
        self._held = ""
        """Text that may be the beginning of a stop sequence."""
        self._stop_sequence: str | None = None

    def count_prompt(self, read: int, prefilled: int) -> None:
        self.events.start_message(read, prefilled)

    def add(self, generated: bytes) -> None:
        text = self._decoder.decode(generated)
        self._add_pieces(self.parser.feed(text))

    def give_up_the_call(self) -> None:
        self._add_pieces(self.parser.give_up_the_call())

    def finish(self, cut_short: bool, output_tokens: int) -> None:
        rest = self._decoder.decode(b"", final=True)
        self._add_pieces(self.parser.feed(rest))
        self._add_pieces(self.parser.finish())
        self._write_held_text()
        self.events.end_message(self._final_stop_reason(cut_short), self._stop_sequence, output_tokens)

    def _final_stop_reason(self, cut_short: bool) -> StopReason:
        if self.stop_reason:
            return self.stop_reason
        if cut_short:
            return StopReason.MAX_TOKENS
        if self._has_called:
            return StopReason.TOOL_USE
        return StopReason.END_TURN

    def _add_pieces(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if self.stop_reason:
                return
            match piece:
                case Text() | Thought() if self._has_called and self._request.forces_call:
                    self.stop_reason = StopReason.TOOL_USE  # only more calls may follow
                case Text():
                    self._add_text(piece.text)
                case Thought():
                    self._add_thought(piece.text)
                case CallPart():
                    self._add_call(piece)

    def _add_text(self, new_text: str) -> None:
        stop_sequences = self._request.stop_sequences or ()
        text = self._held + new_text
        stop = find_first(text, stop_sequences)
        if stop:
            self.stop_reason = StopReason.STOP_SEQUENCE
            self._stop_sequence = stop.tag
            ready = text[: stop.start]
            self._held = ""
        else:
            ready = text[: safe_length(text, stop_sequences)]
            self._held = text.removeprefix(ready)
        if ready:
            self.events.write(BlockType.TEXT, ready)

    def _add_thought(self, text: str) -> None:
        if self._request.thinks:  # some models think even when they are told not to
            self._write_held_text()
            self.events.write(BlockType.THINKING, text)

    def _add_call(self, part: CallPart) -> None:
        if part.is_first:
            self._write_held_text()
            self.events.start_call(part.name, part.id)
            self._has_called = True
        self.events.write(BlockType.TOOL_USE, part.json)
        if part.is_last:
            self.events.close_block()
            if self._request.choice.disable_parallel_tool_use:
                self.stop_reason = StopReason.TOOL_USE

    def _write_held_text(self) -> None:
        if self._held:
            self.events.write(BlockType.TEXT, self._held)
            self._held = ""


def _choose_parser(request: Request, syntax: Syntax, prompt_end: str) -> Parser:
    if not request.is_free_form and not request.forces_call:
        return TextParser()
    parser = syntax.parser(prompt_end, request.callable_schemas)
    if request.forces_call:  # the prompt has opened it
        parser.call = OpenCall(syntax.forms[0], request.callable_schemas)
    return parser
