"""Comparing lists of tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]
NO_TOKENS: Tokens = np.empty(0, np.int32)


def as_tokens(values: Sequence[int]) -> Tokens:
    return np.array(values, np.int32)


def common_length(left: Tokens, right: Tokens) -> int:
    size = min(len(left), len(right))
    unequal = left[:size] != right[:size]
    return int(unequal.argmax()) if unequal.any() else size


def common_spelling(left: Tokens, right: Tokens, spellings: Sequence[bytes]) -> tuple[int, int]:
    """How many tokens of each spell the same bytes.

    A model may write a word in other tokens than the tokeniser picks when the word is echoed back.
    """
    i = j = 0
    while True:
        equal = common_length(left[i:], right[j:])
        agreed = i, j = i + equal, j + equal
        ours = theirs = b""
        while not ours or ours != theirs:
            if len(ours) <= len(theirs) and i < len(left):
                ours, i = ours + spellings[left[i]], i + 1
            elif len(ours) > len(theirs) and j < len(right):
                theirs, j = theirs + spellings[right[j]], j + 1
            else:
                return agreed
            if not (ours.startswith(theirs) or theirs.startswith(ours)):
                return agreed
