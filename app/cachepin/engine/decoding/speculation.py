"""Decides how many guessed tokens to decode along with the next one.

The model then checks them all in one batch. Each token is still chosen by the sampler from the
model's own logits, so a guess changes the speed alone.
"""

from collections.abc import Hashable, Sequence

from cachepin.engine.decoding.ngram_draft import LONGEST_MATCH, Guess, Lookup
from cachepin.engine.tokens import Tokens

LONGEST_DRAFT = 31
_MEMORY = 0.97
"""What is left of earlier outcomes after each new one."""
_WEIGHT_OF_A_PRIOR = 3
_LEAST_GAIN = 1.05
"""The odds are rough, so a draft has to promise this much."""


class _Odds:
    """How often each kind of guess has lately been right."""

    def __init__(self) -> None:
        self._right: dict[Hashable, float] = {}
        self._tried: dict[Hashable, float] = {}

    def of(self, kind: Hashable, prior: float) -> float:
        right = self._right.get(kind, 0) + prior * _WEIGHT_OF_A_PRIOR
        return right / (self._tried.get(kind, 0) + _WEIGHT_OF_A_PRIOR)

    def learn(self, kinds: Sequence[Hashable], guessed: Tokens, written: Tokens) -> None:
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


class Drafts:
    """One reply's guesses."""

    def __init__(self) -> None:
        self.lookup = Lookup(LONGEST_DRAFT)
        self.guess = Guess()


class Speculation:
    def __init__(self, *, repeats_after_a_miss: bool = False) -> None:
        """With `repeats_after_a_miss`, the tokens before a wrong one have to be decoded again."""
        self.costs = Costs()
        self._odds = _Odds()
        self._repeats_after_a_miss = repeats_after_a_miss

    def draft(self, drafts: Drafts, tokens: Tokens, checked: int, streams: int) -> Tokens:
        """The last `checked` of `tokens` have just been chosen from one batch."""
        self._odds.learn(_kinds(drafts.guess), drafts.guess.tokens, tokens[len(tokens) - checked :])
        drafts.guess = drafts.lookup.guess(tokens)
        odds = [self._odds.of(kind, _prior(*kind)) for kind in _kinds(drafts.guess)]
        return drafts.guess.tokens[: self._best_length(odds, streams)]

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


def _kinds(guess: Guess) -> list[tuple[int, bool]]:
    """Each token that proves right makes the match longer."""
    lengths = range(guess.matched, guess.matched + len(guess.tokens))
    return [(length, guess.resumes) if length < LONGEST_MATCH else (LONGEST_MATCH, True) for length in lengths]


def _prior(matched: int, resumes: bool) -> float:
    return min(1 - 1 / (matched + 1) if resumes else matched / (matched + 2.5), 0.95)
