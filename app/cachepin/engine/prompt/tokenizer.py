"""Tokenises a rendered prompt, so that only the template's own markup becomes special tokens.

A file that the model reads may contain `<|im_end|>`. That must stay text, or it would end the turn.
So content is escaped before it is rendered: an invisible mark goes inside any markup that it holds.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from cachepin.engine.tokens import NO_TOKENS, Tokens, as_tokens

_ESCAPE = "\ufdd0"
"""A code point that Unicode keeps out of real text."""
_REPLACEMENT_CHARACTER = "\ufffd"
_CACHED_TEXTS = 2048
"""Each request repeats the earlier turns of its conversation, so their tokens are remembered."""


class Vocabulary(Protocol):
    controls: dict[str, int]
    """Tokens that `tokenize` never gives, such as <|im_end|>."""
    added: dict[str, int]
    """Tokens that `tokenize` finds in any text, such as Qwen's <think>."""
    prompt_start: list[int]

    def tokenize(self, text: str) -> Tokens: ...


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary, template_source: str) -> None:
        added = {text: token for text, token in vocabulary.added.items() if text in template_source}
        self.markup = vocabulary.controls | added
        """The special tokens, by their text."""
        self._vocabulary = vocabulary
        longest_first = sorted(self.markup, key=len, reverse=True)
        self._any_markup = _any_of(re.escape(text) for text in longest_first)
        self._escape_in_added_token = _any_of(_escape_inside(text) for text in added)
        self._tokenize_text = lru_cache(maxsize=_CACHED_TEXTS)(self._tokenize_text_afresh)

    def escape(self, value: Any) -> Any:
        """A copy of a JSON value, with the markup in all of its strings escaped."""
        if isinstance(value, str):
            text = value.replace(_ESCAPE, _REPLACEMENT_CHARACTER)
            return self._any_markup.sub(_escaped, text)
        if isinstance(value, dict):
            return {self.escape(key): self.escape(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.escape(inner) for inner in value]
        return value

    def tokenize(self, text: str) -> Tokens:
        parts = []
        position = 0
        for markup in self._any_markup.finditer(text):
            parts.append(self._tokenize_text(text[position : markup.start()]))
            parts.append(as_tokens([self.markup[markup.group()]]))
            position = markup.end()
        parts.append(self._tokenize_text(text[position:]))
        return np.concatenate(parts)

    def tokenize_prompt(self, text: str) -> Tokens:
        """Also adds the model's start token, unless the template has written it."""
        tokens = self.tokenize(text)
        start = self._vocabulary.prompt_start
        if list(tokens[: len(start)]) == start:
            return tokens
        return np.concatenate([as_tokens(start), tokens])

    def _tokenize_text_afresh(self, text: str) -> Tokens:
        # The vocabulary would find an added token again once its escape is gone, so the text is cut there.
        parts = [NO_TOKENS]
        for part in self._escape_in_added_token.split(text):
            if part:
                parts.append(self._vocabulary.tokenize(part.replace(_ESCAPE, "")))
        return np.concatenate(parts)


def _escaped(markup: re.Match[str]) -> str:
    text = markup.group()
    return text[0] + _ESCAPE + text[1:]


def _escape_inside(markup: str) -> str:
    """A pattern for only the escape mark, where it stands inside this markup."""
    return f"(?<={re.escape(markup[0])}){_ESCAPE}(?={re.escape(markup[1:])})"


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    matches_nothing = "(?!)"
    return re.compile("|".join(patterns) or matches_nothing)
