"""What a batch costs on this machine, in batches of a single token.

A second token may cost far more than a tenth, since llama.cpp has other kernels for one token than for several.
So from two tokens on, the cost is a line with a start of its own, fitted to the latest batches.
"""

import numpy as np

_USUAL = ((2, 1.2), (32, 7.2))
"""Tokens and cost. They hold where nothing has been measured."""
_WEIGHT_OF_THE_USUAL = 0.3
_MEMORY = 0.95
"""What is left of earlier batches after each new one."""
_MEMORY_WITHOUT_DRAFTS = 0.998
"""After a slow spell, drafts that were given up have to get another chance."""
_SMOOTHING = 8
_SMALLEST_COST_OF_A_TOKEN = 0.01


def _sums_of(tokens: int, cost: float) -> np.ndarray:
    """Those that fitting a line needs."""
    return np.array([1, tokens, tokens * tokens, cost, tokens * cost])


_USUAL_SUMS = _WEIGHT_OF_THE_USUAL * np.sum([_sums_of(*point) for point in _USUAL], axis=0)


class BatchCosts:
    def __init__(self) -> None:
        self._single_seconds: float | None = None
        self._sums = np.zeros_like(_USUAL_SUMS)
        self._fit()

    def of(self, tokens: float) -> float:
        return 1 if tokens <= 1 else max(1, self._start + self._per_token * tokens)

    def learn(self, tokens: int, seconds: float) -> None:
        if tokens == 1:
            before = self._single_seconds or seconds
            self._single_seconds = before + (min(seconds, 2 * before) - before) / _SMOOTHING
            self._sums *= _MEMORY_WITHOUT_DRAFTS
        elif self._single_seconds:
            cost = min(seconds / self._single_seconds, 2 * self.of(tokens))  # a pause of the machine says nothing
            self._sums = self._sums * _MEMORY + _sums_of(tokens, cost)
        self._fit()

    def _fit(self) -> None:
        weight, tokens, squares, cost, products = (self._sums + _USUAL_SUMS).tolist()
        slope = (weight * products - tokens * cost) / (weight * squares - tokens * tokens)
        self._per_token: float = max(slope, _SMALLEST_COST_OF_A_TOKEN)
        self._start: float = (cost - self._per_token * tokens) / weight
