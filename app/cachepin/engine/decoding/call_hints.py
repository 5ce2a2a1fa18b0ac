"""What to draft from inside a tool call: the call's own form, and the conversation's files as it must spell them."""

import re
from collections.abc import Iterator

import numpy as np

from cachepin.engine.decoding.grammar import Grammar
from cachepin.engine.decoding.speculation import Hints
from cachepin.engine.prompt.builder import Prompter
from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.request import Request
from cachepin.engine.tokens import NO_TOKENS, Tokens
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.open_call import OpenCall

_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
"""Claude Code numbers the lines that it has read."""
_MOST_CHARACTERS = 200_000
"""Of the latest texts. Tokenising these takes about a tenth of a second, once."""
_BLANK = "probeblank"


class CallHints:
    def __init__(self, prompter: Prompter, request: Request, pieces: list[bytes]) -> None:
        self._prompter = prompter
        self._request = request
        self._pieces = pieces
        self._texts: Tokens | None = None
        self._fixed_parts: dict[str | None, list[list[int]]] = {}

    def of(self, call: OpenCall, grammar: Grammar, last_token: int) -> Hints:
        if self._texts is None:
            self._texts = np.concatenate([NO_TOKENS, *reversed(list(self._spelled_texts(call.form)))])
        form = [] if grammar.is_in_a_value() else self._rest_of_a_fixed_part(call, grammar, last_token)
        return Hints(np.array(form, np.int32), self._texts, lambda tokens: len(grammar.allowed_start(tokens.tolist())))

    def _spelled_texts(self, form: Form) -> Iterator[Tokens]:
        """The latest first. Each is tokenised by itself, so that later requests find it remembered."""
        tokenizer = self._prompter.tokenizer
        room = _MOST_CHARACTERS
        for message in reversed(as_chat(self._request).messages):
            text = message["content"][:room]
            spelled = form.arguments.spell(_LINE_NUMBER.sub("", text))
            if message["role"] != "system" and spelled != text:
                room -= len(text)
                yield tokenizer.tokenize(tokenizer.escape(spelled))

    def _rest_of_a_fixed_part(self, call: OpenCall, grammar: Grammar, last_token: int) -> list[int]:
        """The first that the grammar takes whole. That is what it forces, in the template's own spacing and tokens."""
        last_byte = self._pieces[last_token][-1:]
        longest: list[int] = []
        named = [name for name in self._request.callable_schemas if not call.name and name in call.text]
        tool = call.name or max(named, key=len, default=None)
        for part in self._parts_of_a_call(tool) + self._parts_of_a_call(None):
            for start in range(1, len(part)):
                if self._pieces[part[start - 1]].endswith(last_byte):
                    allowed = grammar.allowed_start(part[start:])
                    if len(allowed) == len(part) - start:
                        return allowed
                    longest = max(longest, allowed, key=len)
        return longest

    def _parts_of_a_call(self, tool: str | None) -> list[list[int]]:
        """What the template writes around the values. Without a tool, also around its name and keys."""
        if tool not in self._fixed_parts:
            keys = self._request.callable_schemas.get(tool or "", {}).get("properties") or [_BLANK]
            written = self._prompter.template.written_call(tool or _BLANK, dict.fromkeys(keys, _BLANK))
            parts = written.split(_BLANK)
            self._fixed_parts[tool] = [self._prompter.tokenizer.tokenize(part).tolist() for part in parts]
        return self._fixed_parts[tool]
