"""Pauses compaction once its receipts have turned negative."""

import time

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.config.stores.pauses import Pause
from cachepin.errors import CachepinError
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.receipts import why_compaction_should_pause
from cachepin.pricing.rates import Prices
from cachepin.savings.actions.compact import COMPACT
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.spending import SpendingGuard

VERSION = 1
_RECHECK_SECONDS = 60


class _File(msgspec.Struct):
    version: int = VERSION
    braked_at: dict[str, float] = {}
    """By server and model. Once the user has lifted that pause, only later compactions count."""


class Brake:
    def __init__(self, home: Home, guard: SpendingGuard, prices: Prices) -> None:
        self._home = home
        self._path = home.root / "brake.json"
        self._guard = guard
        self._prices = prices
        self._passed_at: dict[str, float] = {}

    def apply_if_needed(self, cache: Cache) -> Pause | None:
        """Raises CachepinError where the ledger or the brake's file is unusable."""
        key = f"{cache.server} {cache.model}"
        now = time.time()
        if abs(now - self._passed_at.get(key, 0)) * SPEED < _RECHECK_SECONDS:
            return None
        try:
            saved = load_json(self._path, _File, version=VERSION) or _File()
            with read_ledger(self._home, prices=self._prices) as ledger:
                reason = why_compaction_should_pause(ledger, saved.braked_at.get(key, 0))
            if reason is None:
                self._passed_at[key] = now
                return None
            pause = Pause(cache.server, cache.model, reason, action=COMPACT.name)
            self._guard.pause(pause)
            saved.braked_at[key] = now
            save_json(self._path, saved)
        except OSError as error:
            raise CachepinError(f"{self._path} cannot be used: {error.strerror}.") from None
        return pause
