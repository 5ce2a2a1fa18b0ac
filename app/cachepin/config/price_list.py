"""Rates by model: the user's prices.json first, then genai-prices, offline."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cachepin.analysis.prices import Rates, Tariff
from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.messages.models import is_claude

VERSION = 1
US_ONLY_FACTOR = 1.1
Rate = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
_CLAUDE_NAME = re.compile(r"claude-[\w.-]*?(?=-v\d+(?::\d+)?$|@|\[|$)")


class Override(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars per million tokens. Rates that are left out stand to the input rate as Anthropic's do."""

    input: Rate
    output: Rate
    read: Rate | None = None
    write_5m: Rate | None = None
    write_1h: Rate | None = None
    fast_factor: Rate | None = None

    def rates(self, fast: bool) -> Rates | None:
        given = (self.read, self.write_5m, self.write_1h)
        usual = (self.input * 0.1, self.input * 1.25, self.input * 2)
        read, write_5m, write_1h = (own if own is not None else rate for own, rate in zip(given, usual, strict=True))
        rates = Rates(self.input, read, write_5m, write_1h, self.output)
        return rates if not fast else None if self.fast_factor is None else rates.times(self.fast_factor)


class Overrides(msgspec.Struct):
    version: int = VERSION
    models: dict[str, Override] = {}


# Models that genai-prices 0.4 lacks. Their read rates come from public reports.
BUILT_IN = {"claude-opus-5-6": Override(4, 20, read=0.2), "claude-sonnet-5-6": Override(2, 10, read=0.1)}


class _Remembered(msgspec.Struct):
    """Answers of genai-prices, whose import takes longer than all the rest of a report."""

    version: int = VERSION
    source: float = 0
    rates: dict[str, Rates | None] = {}


class PriceList:
    """Use it as a context manager, and call it with a tariff. None means unpriced."""

    def __init__(self, home: Home) -> None:
        self._path = home.root / "price-cache.json"
        self._own = (load_json(home.prices, Overrides, version=VERSION) or Overrides()).models
        self._answers: dict[Tariff, Rates | None] = {}
        self._remembered, self._grown = _Remembered(source=_library_date()), False
        with suppress(CachepinError, OSError):
            stored = load_json(self._path, _Remembered, version=VERSION)
            if stored and stored.source == self._remembered.source:
                self._remembered = stored

    def __enter__(self) -> "PriceList":
        return self

    def __exit__(self, *_: object) -> None:
        if self._grown:
            with suppress(OSError):
                save_json(self._path, self._remembered)

    def __call__(self, tariff: Tariff) -> Rates | None:
        if tariff not in self._answers:
            rates = None if tariff.local else self._rates(tariff)
            self._answers[tariff] = rates.times(US_ONLY_FACTOR) if rates and tariff.us_only else rates
        return self._answers[tariff]

    def _rates(self, tariff: Tariff) -> Rates | None:
        claude = _CLAUDE_NAME.search(tariff.model)
        name = claude[0].replace(".", "-") if claude else tariff.model
        names = (tariff.model, name, re.sub(r"-\d{8}$", "", name))
        if own := next(filter(None, map(self._own.get, names)), None):
            return own.rates(tariff.fast)
        if tariff.kind == "anthropic" or (tariff.kind is None and is_claude(name)):
            built_in = BUILT_IN.get(names[-1])
            return self._listed(name, "", tariff) or (built_in.rates(tariff.fast) if built_in else None)
        # Another model's price depends on who serves it, and a Claude alias there says nothing.
        return self._listed(tariff.model, tariff.server, tariff) if tariff.server and not claude else None

    def _listed(self, model: str, server: str, tariff: Tariff) -> Rates | None:
        key = f"{model} {server} {tariff.day} {tariff.tier} {tariff.fast:d}"
        if key not in self._remembered.rates:
            self._remembered.rates[key], self._grown = _look_up(model, server, tariff), True
        return self._remembered.rates[key]


def _library_date() -> float:
    from importlib.util import find_spec

    with suppress(OSError):  # a bundle has no such file, and is dated by ours
        return Path(getattr(find_spec("genai_prices"), "origin", "")).stat().st_mtime
    return Path(__file__).parent.parent.stat().st_mtime


def _look_up(model: str, server: str, tariff: Tariff) -> Rates | None:
    from genai_prices.data_snapshot import get_snapshot

    provider = (None, f"https://{server}") if server else ("anthropic", None)
    try:
        info = get_snapshot().find_provider_model(model, None, *provider)[1]
    except LookupError:
        return None
    noon = datetime.fromisoformat(tariff.day).replace(hour=12, tzinfo=UTC)
    prices = info.get_prices(noon, {"speed": "fast"} if tariff.fast else None)
    if prices.input_mtok is None or (tariff.fast and prices.input_mtok == info.get_prices(noon).input_mtok):
        return None

    def rate(name: str, otherwise: float) -> float:
        price: Any = getattr(prices, f"{name}_mtok", None)
        if hasattr(price, "tiers"):
            return float([price.base, *(tier.price for tier in price.tiers if tier.start <= tariff.tier)][-1])
        return otherwise if price is None else float(price)

    plain = rate("input", 0)
    write = rate("cache_write", plain)
    hour = rate("cache_write_1h", write if server else plain * 2)
    return Rates(plain, rate("cache_read", plain), write, hour, rate("output", 0))
