"""Turns a request into tokens. Control-token text inside content stays text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from cachepin.engine.conversation import chat_messages, chat_tools
from cachepin.engine.request import Json, Request
from cachepin.engine.template import Template
from cachepin.engine.tokens import NO_TOKENS, Tokens, as_tokens, common_length
from cachepin.messages.content import as_blocks

_GUARD = "\ufdd0"
"""A noncharacter. Put inside a control token's text, it keeps that from being recognised."""
_SENTINEL = "\u2400"
_EFFORTS = {"low": "low", "medium": "medium", "high": "high", "xhigh": "high", "max": "high"}


class Vocabulary(Protocol):
    controls: dict[str, int]
    added: dict[str, int]
    """Tokens that the tokeniser finds in any text, such as Qwen's <think>."""
    start: list[int]

    def tokenize(self, text: str) -> Tokens: ...


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    reply_opening: int
    """How many of the last tokens only open the reply, and may be written otherwise once it is history."""
    end: str
    shared_ends: Callable[[], list[int]]
    """Where other conversations are likely to part from this one."""


class Prompter:
    def __init__(self, template: Template, vocabulary: Vocabulary) -> None:
        self.template = template
        self._vocabulary = vocabulary
        self._added = {text: token for text, token in vocabulary.added.items() if text in template.source}
        self.markup = {**vocabulary.controls, **self._added}
        self._markup = re.compile(f"({'|'.join(map(re.escape, sorted(self.markup, key=len, reverse=True))) or '(?!)'})")
        guarded = "|".join(f"(?<={re.escape(text[0])}){_GUARD}(?={re.escape(text[1:])})" for text in self._added)
        self._inside_added = re.compile(guarded or "(?!)")
        self._reply_opening = lru_cache(self._measure_reply_opening)
        self._plain = lru_cache(maxsize=2048)(self._tokenize_plain)  # each turn repeats the ones before it

    def prompt(self, request: Request) -> Prompt:
        messages, tools = self._guarded(chat_messages(request)), self._guarded(chat_tools(request))
        begun = messages.pop()["content"] if messages and messages[-1]["role"] == "assistant" else ""
        effort = _EFFORTS.get((request.output_config and request.output_config.effort) or "", "medium")

        def render(turns: list[Json]) -> str:
            options = {"enable_thinking": request.thinks, "reasoning_effort": effort}
            return self.template.render(turns, tools, add_generation_prompt=True, **options)

        text, lead = render(messages), ""
        if begun or request.reply_schema is not None:
            family = self.template.family
            still_thinking = family.parser(text[-64:], {}).thinking
            lead = family.end_of_thinking * still_thinking + family.json_opening + begun
            lead += f"{family.call_opening}\n" * bool(request.forces_call and family.call_opening)
        tokens = self._opened(self.tokenize(text := text + lead))

        def shared_with(turns: list[Json]) -> int:
            return common_length(tokens, self._opened(self.tokenize(render(turns))))

        def shared_ends() -> list[int]:
            system, other = (
                [one for one in messages[:1] if one["role"] == "system"],
                {"role": "user", "content": _SENTINEL},
            )
            variants = [[other | {"role": "system"}, other], [*system, other]]
            if context := self._guarded(_before_the_prompt(request)):
                variants.append([*system, other | {"content": context + _SENTINEL}])
            return list(map(shared_with, variants))

        return Prompt(tokens, self._reply_opening(request.thinks) + len(self.tokenize(lead)), text[-64:], shared_ends)

    def _measure_reply_opening(self, thinks: bool) -> int:
        turn = [{"role": "user", "content": _SENTINEL}]
        opened, closed = (
            self.tokenize(self.template.render(turn, [], add_generation_prompt=add, enable_thinking=thinks))
            for add in (True, False)
        )
        return len(opened) - common_length(opened, closed)

    def tokenize(self, text: str) -> Tokens:
        parts = self._markup.split(text)
        pieces = [
            as_tokens([self.markup[part]]) if index % 2 else self._plain(part) for index, part in enumerate(parts)
        ]
        return np.concatenate(pieces)

    def _opened(self, tokens: Tokens) -> Tokens:
        start = self._vocabulary.start
        return tokens if list(tokens[: len(start)]) == start else np.concatenate([as_tokens(start), tokens])

    def _tokenize_plain(self, text: str) -> Tokens:
        parts = (part.replace(_GUARD, "") for part in self._inside_added.split(text) if part)
        return np.concatenate([NO_TOKENS, *map(self._vocabulary.tokenize, parts)])

    def _guarded(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._markup.sub(lambda match: match[0][0] + _GUARD + match[0][1:], value.replace(_GUARD, "\ufffd"))
        if isinstance(value, dict):
            return {self._guarded(key): self._guarded(inner) for key, inner in value.items()}
        return list(map(self._guarded, value)) if isinstance(value, list) else value


def _before_the_prompt(request: Request) -> str:
    """Claude Code opens a conversation with reminders that other conversations have too."""
    texts = [str(block.get("text", "")) for block in as_blocks(request.messages[0].content)]
    count = next(
        (index for index, text in enumerate(texts) if not text.startswith("<system-reminder>")), len(texts) - 1
    )
    return "".join(f"{text}\n\n" for text in texts[:count])
