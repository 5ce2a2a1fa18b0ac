"""Decides how many guessed tokens to decode along with the next one.

The model then checks them all in one batch. Each token is still chosen by the sampler from the
model's own logits, so a guess changes the speed alone.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from cachepin.engine.decoding.batch_costs import BatchCosts
from cachepin.engine.decoding.ngram_draft import LONGEST_MATCH, Guess, Lookup
from cachepin.engine.tokens import NO_TOKENS, Tokens

LONGEST_DRAFT = 31
_MEMORY = 0.99
"""What is left of earlier outcomes after each new one."""
_WEIGHT_OF_A_PRIOR = 3
_LEAST_GAIN = 1.05
"""The odds are rough, so a draft has to promise this much."""


class _Place(Enum):
    PROSE = auto()
    CALL = auto()
    FORM = auto()


class _Kind(NamedTuple):
    """Of a guessed token."""

    place: _Place
    matched: int
    resumes: bool


_OF_THE_FORM = _Kind(_Place.FORM, LONGEST_MATCH, resumes=True)
_TOKENS_OF_A_KEY = 3
"""A shorter match may be only the punctuation after it."""


class _Odds:
    """How often each kind of guess has lately been right."""

    def __init__(self) -> None:
        self._right: dict[_Kind, float] = {}
        self._tried: dict[_Kind, float] = {}

    def of(self, kind: _Kind, prior: float) -> float:
        right = self._right.get(kind, 0) + prior * _WEIGHT_OF_A_PRIOR
        return right / (self._tried.get(kind, 0) + _WEIGHT_OF_A_PRIOR)

    def learn(self, kinds: Sequence[_Kind], guessed: Tokens, written: Tokens) -> None:
        for kind, guess, token in zip(kinds, guessed.tolist(), written.tolist(), strict=False):
            self._right[kind] = self._right.get(kind, 0) * _MEMORY + (guess == token)
            self._tried[kind] = self._tried.get(kind, 0) * _MEMORY + 1
            if guess != token:
                return


class Hints(NamedTuple):
    """What a reply's writer knows, beyond its tokens."""

    form: Tokens = NO_TOKENS
    """What comes next if the reply keeps to its form."""
    texts: Tokens = NO_TOKENS
    """Earlier texts, spelled as the reply would have to spell them now."""
    allowed: Callable[[Tokens], int] = len
    """How many of these tokens the reply may go on with."""


NO_HINTS = Hints()


class Drafts:
    """One reply's guesses."""

    def __init__(self, hints: Callable[[], Hints] = Hints) -> None:
        self.tokens = NO_TOKENS
        self.kinds: list[_Kind] = []
        self._hints = hints
        self._lookup = Lookup(LONGEST_DRAFT)
        self._texts = NO_TOKENS
        self._place_of_the_texts = 0

    def guess(self, tokens: Tokens) -> None:
        form, texts, allowed = self._hints()
        if texts is not self._texts:
            self._texts = texts
            self._place_of_the_texts = len(tokens) - 1  # among equal matches the latest wins, and these should
            self._lookup = Lookup(LONGEST_DRAFT)
        place = _Place.PROSE if texts is NO_TOKENS else _Place.CALL
        if place is _Place.CALL:
            tokens = np.insert(tokens, self._place_of_the_texts, texts)

        # The form's last token may join the value's first, as in `"/`. An earlier call with that key shows how.
        sure = form[:-1]
        guess = Lookup(LONGEST_DRAFT).guess(np.concatenate([tokens, sure])) if len(form) else self._lookup.guess(tokens)
        self.tokens = np.concatenate([sure, guess.tokens])[:LONGEST_DRAFT]
        self.tokens = self.tokens[: allowed(self.tokens)]
        self.kinds = ([_OF_THE_FORM] * len(sure) + _kinds(guess, place))[: len(self.tokens)]
        if len(form) and (guess.matched < _TOKENS_OF_A_KEY or len(self.tokens) <= len(form)):
            self.tokens = form[:LONGEST_DRAFT]
            self.kinds = [_OF_THE_FORM] * len(self.tokens)


class Speculation:
    def __init__(self, *, repeats_after_a_miss: bool = False) -> None:
        """With `repeats_after_a_miss`, the tokens before a wrong one have to be decoded again."""
        self.costs = BatchCosts()
        self._odds = _Odds()
        self._repeats_after_a_miss = repeats_after_a_miss

    def draft(self, drafts: Drafts, tokens: Tokens, checked: int, streams: int) -> Tokens:
        """The last `checked` of `tokens` have just been chosen from one batch."""
        self._odds.learn(drafts.kinds, drafts.tokens, tokens[len(tokens) - checked :])
        drafts.guess(tokens)
        odds = [self._odds.of(kind, _prior(kind)) for kind in drafts.kinds]
        return drafts.tokens[: self._best_length(odds, streams)]

    def _best_length(self, odds: Sequence[float], streams: int) -> int:
        """If every stream drafts as well."""
        best_length = 0
        best_speed = _LEAST_GAIN
        all_right = 1.0
        expected = 1.0
        for length, chance in enumerate(odds, start=1):
            all_right *= chance
            expected += all_right
            repeated = expected - all_right * (length + 1) if self._repeats_after_a_miss else 0
            speed = expected * self.costs.of(streams) / self.costs.of((1 + length + repeated) * streams)
            if speed > best_speed:
                best_length = length
                best_speed = speed
        return best_length


def _kinds(guess: Guess, place: _Place) -> list[_Kind]:
    """Each token that proves right makes the match longer."""
    lengths = range(guess.matched, guess.matched + len(guess.tokens))
    return [_Kind(place, min(length, LONGEST_MATCH), guess.resumes or length >= LONGEST_MATCH) for length in lengths]


def _prior(kind: _Kind) -> float:
    return min(1 - 1 / (kind.matched + 1) if kind.resumes else kind.matched / (kind.matched + 2.5), 0.95)
