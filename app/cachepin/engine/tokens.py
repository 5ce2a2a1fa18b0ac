"""Comparing lists of tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]
"""A negative one stands for a part of an image."""
NO_TOKENS: Tokens = np.empty(0, np.int32)


class Match(NamedTuple):
    """How many tokens agree, in a list that the cache knows and in one that a request gives.

    The two counts differ where the lists split the same text differently.
    """

    known: int
    given: int

    def plus(self, other: "Match") -> "Match":
        return Match(self.known + other.known, self.given + other.given)


NO_MATCH = Match(0, 0)


def as_tokens(values: Sequence[int]) -> Tokens:
    return np.array(values, np.int32)


def common_length(left: Tokens, right: Tokens) -> int:
    size = min(len(left), len(right))
    unequal = left[:size] != right[:size]
    if unequal.any():
        return int(unequal.argmax())
    return size


def is_prefix(prefix: Tokens, tokens: Tokens) -> bool:
    return common_length(prefix, tokens) == len(prefix)


def before_any_image(tokens: Tokens) -> Tokens:
    is_image = tokens < 0
    return tokens[: is_image.argmax()] if is_image.any() else tokens


def outside_an_image(tokens: Tokens, position: int) -> int:
    """The position, or the start of the image that it would cut."""
    while 0 < position < len(tokens) and tokens[position] < 0 and tokens[position - 1] < 0:
        position -= 1
    return position


def match_tokens(known: Tokens, given: Tokens) -> Match:
    """How far the two lists hold the same tokens."""
    length = common_length(known, given)
    return Match(length, length)


def match_spelling(known: Tokens, given: Tokens, spellings: Sequence[bytes]) -> Match:
    """How far the two lists spell the same bytes.

    A model may write "under" + "standing", which the tokeniser reads as "understanding" when the reply is sent back.
    """
    match = NO_MATCH
    while True:
        equal = match_tokens(known[match.known :], given[match.given :])
        match = match.plus(equal)
        word = _match_word(known[match.known :], given[match.given :], spellings)
        if word is None:
            return match
        match = match.plus(word)


def _match_word(known: Tokens, given: Tokens, spellings: Sequence[bytes]) -> Match | None:
    """The fewest tokens at the start of each list that spell the same bytes. None if they never do."""
    known_count = 0
    given_count = 0
    known_bytes = b""
    given_bytes = b""
    while True:
        # Whichever side has spelled less takes its next token.
        if len(known_bytes) <= len(given_bytes):
            if known_count == len(known) or known[known_count] < 0:
                return None
            known_bytes += spellings[known[known_count]]
            known_count += 1
        else:
            if given_count == len(given) or given[given_count] < 0:
                return None
            given_bytes += spellings[given[given_count]]
            given_count += 1

        if known_bytes and known_bytes == given_bytes:
            return Match(known_count, given_count)
        if not known_bytes.startswith(given_bytes) and not given_bytes.startswith(known_bytes):
            return None
