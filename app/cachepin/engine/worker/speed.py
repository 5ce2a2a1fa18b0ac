"""Measures tokens per second."""

_HALF_LIFE_SECONDS = 2
"""Older work counts for less, because the speed changes as the context grows."""


class Speed:
    def __init__(self) -> None:
        self._tokens = 0.0
        self._seconds = 0.0

    def add(self, tokens: int, seconds: float) -> None:
        weight = 0.5 ** (seconds / _HALF_LIFE_SECONDS)
        self._tokens = self._tokens * weight + tokens
        self._seconds = self._seconds * weight + seconds

    @property
    def tokens_per_second(self) -> float | None:
        """None before the first measurement."""
        if not self._seconds:
            return None
        return self._tokens / self._seconds
