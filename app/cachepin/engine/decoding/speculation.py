"""Decides how many guessed tokens to decode along with the next one.

The model then checks them all in one batch. Each token is still chosen by the sampler from the
model's own logits, so a guess changes the speed alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cachepin.engine.decoding.ngram_draft import LONGEST_MATCH, Guess, Lookup
from cachepin.engine.tokens import NO_TOKENS, Tokens

LONGEST_DRAFT = 31
_MEMORY = 0.97
"""What is left of earlier outcomes after each new one."""
_WEIGHT_OF_A_PRIOR = 3
_LEAST_GAIN = 1.05
"""The odds are rough, so a draft has to promise this much."""


class _Kind(NamedTuple):
    """Of a guessed token."""

    matched: int
    resumes: bool
    is_of_the_form: bool = False


_LONG_MATCH = _Kind(LONGEST_MATCH, resumes=True)
_OF_THE_FORM = _LONG_MATCH._replace(is_of_the_form=True)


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


class Costs:
    """What one more token in a batch costs, as a share of a batch with a single one."""

    def __init__(self) -> None:
        self.per_token = 0.2
        self._single_seconds: float | None = None

    def learn(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            self._single_seconds = _smoothed(self._single_seconds or seconds, seconds)
        elif self._single_seconds:
            share = (seconds / self._single_seconds - 1) / (tokens - 1)
            self.per_token = _smoothed(self.per_token, min(max(share, 0.01), 1))


def _smoothed(old: float, new: float) -> float:
    return old + (new - old) / 8


class Hints(NamedTuple):
    """What a reply's writer knows, beyond its tokens."""

    form: Tokens = NO_TOKENS
    """What comes next if the reply keeps to its form."""
    texts: Tokens = NO_TOKENS
    """Earlier texts, spelled as the reply would have to spell them now."""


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
        form, texts = self._hints()
        if len(form):
            self.tokens = form[:LONGEST_DRAFT]
            self.kinds = [_OF_THE_FORM] * len(self.tokens)
            return
        if texts is not self._texts:
            self._texts = texts
            self._place_of_the_texts = len(tokens) - 1  # among equal matches the latest wins, and these should
            self._lookup = Lookup(LONGEST_DRAFT)
        guess = self._lookup.guess(np.insert(tokens, self._place_of_the_texts, texts) if len(texts) else tokens)
        self.tokens = guess.tokens
        self.kinds = _kinds(guess)


class Speculation:
    def __init__(self, *, repeats_after_a_miss: bool = False) -> None:
        """With `repeats_after_a_miss`, the tokens before a wrong one have to be decoded again."""
        self.costs = Costs()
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
        step = 1 + self.costs.per_token * (streams - 1)
        best_length = 0
        best_speed = _LEAST_GAIN
        all_right = 1.0
        expected = 1.0
        for length, chance in enumerate(odds, start=1):
            all_right *= chance
            expected += all_right
            repeated = expected - all_right * (length + 1) if self._repeats_after_a_miss else 0
            speed = expected * step / (step + self.costs.per_token * (length + repeated) * streams)
            if speed > best_speed:
                best_length = length
                best_speed = speed
        return best_length


def _kinds(guess: Guess) -> list[_Kind]:
    """Each token that proves right makes the match longer."""
    lengths = range(guess.matched, guess.matched + len(guess.tokens))
    return [_Kind(length, guess.resumes) if length < LONGEST_MATCH else _LONG_MATCH for length in lengths]


def _prior(kind: _Kind) -> float:
    return min(1 - 1 / (kind.matched + 1) if kind.resumes else kind.matched / (kind.matched + 2.5), 0.95)
