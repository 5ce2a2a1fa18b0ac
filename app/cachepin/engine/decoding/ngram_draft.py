"""Guesses a reply's next tokens from where its last ones have occurred before."""

from typing import NamedTuple

import numpy as np

from cachepin.engine.tokens import NO_TOKENS, Tokens, before_any_image

LONGEST_MATCH = 16
"""A longer one says no more about what follows."""
_NEAR_TOKENS = 48
"""After an edit, copying goes on about so far behind the place where it stopped."""


class Guess(NamedTuple):
    tokens: Tokens = NO_TOKENS
    source: int = 0
    matched: int = 0
    """How many tokens before the source are the reply's last ones."""
    resumes: bool = False
    """It goes on with a text that was being copied."""


class Lookup:
    """For one reply."""

    def __init__(self, most_tokens: int) -> None:
        self._most_tokens = most_tokens
        self._last = Guess()
        self._last_length = 0
        self._copied_up_to: int | None = None

    def guess(self, tokens: Tokens) -> Guess:
        written = tokens[self._last_length :]
        last = self._last
        source = last.source + len(written)
        was_right = last.matched > 0 and np.array_equal(written, tokens[last.source : source])
        if was_right and last.matched + len(written) >= LONGEST_MATCH:
            self._copied_up_to = source
            self._last = Guess(self._text_at(tokens, source), source, LONGEST_MATCH, resumes=True)
        else:
            self._last = self._search(tokens)
        self._last_length = len(tokens)
        return self._last

    def _text_at(self, tokens: Tokens, source: int) -> Tokens:
        return before_any_image(tokens[source : source + self._most_tokens])

    def _search(self, tokens: Tokens) -> Guess:
        sources = np.flatnonzero(tokens[:-1] == tokens[-1]) + 1
        if len(sources) == 0:
            return Guess()
        matched = 1
        while matched < LONGEST_MATCH:
            longer = sources[sources > matched]
            longer = longer[tokens[longer - matched - 1] == tokens[-matched - 1]]
            if len(longer) == 0:
                break
            sources = longer
            matched += 1

        near = sources[:0]
        if self._copied_up_to is not None:
            near = sources[(sources >= self._copied_up_to) & (sources < self._copied_up_to + 2 * _NEAR_TOKENS)]
        source = int(near[0] if len(near) else sources[-1])
        return Guess(self._text_at(tokens, source), source, matched, resumes=len(near) > 0)
