"""Rates by model: the user's prices.json first, then genai-prices, offline."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home, resource
from cachepin.errors import CachepinError
from cachepin.messages.models import Maker, claude_model, is_named_fast, maker_of
from cachepin.pricing.rates import HALF_HOUR, Rates, Tariff
from cachepin.servers.server import LOCAL_MODEL, Billing, recorded_server

VERSION = 1
US_ONLY_FACTOR = 1.1
Rate = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
_NAME_WITHIN_A_CLOUDS = re.compile(r"claude-[\w.-]*?(?=-v\d+(?::\d+)?$|@|\[|$)")


class Override(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars per million tokens. Rates that are left out stand to the input rate as Anthropic's do."""

    input: Rate
    output: Rate
    read: Rate | None = None
    write_5m: Rate | None = None
    write_1h: Rate | None = None
    fast_factor: Rate | None = None

    def rates(self, fast: bool) -> Rates | None:
        given = {"read": self.read, "write_5m": self.write_5m, "write_1h": self.write_1h}
        known = {name: rate for name, rate in given.items() if rate is not None}
        rates = msgspec.structs.replace(Rates.usual(self.input, self.output), **known)
        if not fast:
            return rates
        return None if self.fast_factor is None else rates.times(self.fast_factor)


class Overrides(msgspec.Struct, forbid_unknown_fields=True):
    version: int = VERSION
    models: dict[str, Override] = {}


# Models that genai-prices 0.4.0 lacks. The read rates of the first two come from public reports.
BUILT_IN = {
    "claude-opus-5-6": Override(4, 20, read=0.2),
    "claude-sonnet-5-6": Override(2, 10, read=0.1),
    "claude-mythos-5": Override(10, 50),
    "claude-mythos-5-1": Override(10, 50, read=0.25),
}
# Prices that it has only as they are today: the day on which each changed, and the rates until then.
_EARLIER = {"claude-sonnet-5-5": ("2026-10-07", Override(2, 10, read=0.2))}
_NOTHING = Rates(0, 0, 0, 0, 0)


class _Remembered(msgspec.Struct):
    """Answers of genai-prices, whose import takes longer than all the rest of a report."""

    version: int = VERSION
    source: float = 0
    rates: dict[str, Rates | None] = {}


class NoPrices:
    """For a reader that shows no dollars, and should not load the tables."""

    def rates(self, tariff: Tariff) -> Rates | None:
        return None

    def billing(self, tariff: Tariff) -> Billing:
        return recorded_server(tariff.server).billing(tariff.model, by_claude=tariff.by_claude, user_gave_a_price=False)


class PriceList:
    """Use it as a context manager, so that what it looks up is remembered."""

    def __init__(self, home: Home) -> None:
        self._path = home.root / "price-cache.json"
        self._overrides = (load_json(home.prices, Overrides, version=VERSION) or Overrides()).models
        self._rates: dict[Tariff, Rates | None] = {}
        self._billing: dict[Tariff, Billing] = {}
        self._remembered = _Remembered(source=_library_date())
        self._has_grown = False
        with suppress(CachepinError, OSError):
            stored = load_json(self._path, _Remembered, version=VERSION)
            if stored and stored.source == self._remembered.source:
                self._remembered = stored

    def __enter__(self) -> "PriceList":
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_grown:
            self._has_grown = False
            with suppress(OSError):
                save_json(self._path, self._remembered)

    def billing(self, tariff: Tariff) -> Billing:
        if tariff not in self._billing:
            has_price = tariff.server != LOCAL_MODEL.address and self._name_in_overrides(tariff.model) is not None
            server = recorded_server(tariff.server)
            self._billing[tariff] = server.billing(
                tariff.model, by_claude=tariff.by_claude, user_gave_a_price=has_price
            )
        return self._billing[tariff]

    def rates(self, tariff: Tariff) -> Rates | None:
        if tariff not in self._rates:
            rates = self._find_rates(tariff)
            if rates and tariff.us_only:
                rates = rates.times(US_ONLY_FACTOR)
            self._rates[tariff] = rates
        return self._rates[tariff]

    def _name_in_overrides(self, model: str) -> str | None:
        return next((name for name in _spellings(model) if name in self._overrides), None)

    def _find_rates(self, tariff: Tariff) -> Rates | None:
        if self.billing(tariff) is Billing.FREE:
            return None
        if tariff.unbilled and tariff.by_claude:
            return _NOTHING
        if is_named_fast(tariff.model):
            tariff = tariff._replace(fast=True)
        name = self._name_in_overrides(tariff.model)
        if name is not None:
            return self._overrides[name].rates(tariff.fast and not is_named_fast(name))
        if tariff.by_claude:
            return self._rates_of_claude(tariff)
        # Another model's price depends on who serves it, and one of Claude's names there says nothing.
        if tariff.server is None or maker_of(tariff.model) is Maker.ANTHROPIC:
            return None
        return self._listed(tariff.model, tariff.server, tariff)

    def _rates_of_claude(self, tariff: Tariff) -> Rates | None:
        names = _spellings(tariff.model)
        for name, (changed, earlier) in _EARLIER.items():
            if name in names and tariff.day < changed:
                return earlier.rates(tariff.fast)
        for name in names:
            rates = self._listed(name, "", tariff)
            if rates:
                return rates
            if name in BUILT_IN:
                return BUILT_IN[name].rates(tariff.fast)
        return None

    def _listed(self, model: str, server: str, tariff: Tariff) -> Rates | None:
        key = f"{model} {server} {tariff.half_hour or tariff.day} {tariff.tier} {tariff.fast:d}"
        if key not in self._remembered.rates:
            self._remembered.rates[key] = _look_up(model, server, tariff)
            self._has_grown = True
        return self._remembered.rates[key]


class CurrentPrices:
    """For the service and the tray, which outlive edits of prices.json."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._list: PriceList | None = None
        self._modified = 0

    def rates(self, tariff: Tariff) -> Rates | None:
        with self._current() as prices:
            return prices.rates(tariff)

    def billing(self, tariff: Tariff) -> Billing:
        return self._current().billing(tariff)

    def _current(self) -> PriceList:
        modified = 0
        with suppress(OSError):
            modified = self._home.prices.stat().st_mtime_ns
        if self._list is None or modified != self._modified:
            self._list = PriceList(self._home)
            self._modified = modified
        return self._list


def _spellings(model: str) -> list[str]:
    """The name as it came, and for one of Claude's also as Anthropic's API has it, with and without its date."""
    names = [model]
    within = _NAME_WITHIN_A_CLOUDS.search(model)
    if within and maker_of(model) is Maker.ANTHROPIC:
        names.append(within[0].replace(".", "-"))
    names.append(re.sub(r"-\d{8}$", "", names[-1]))
    known = claude_model(model)
    if known:
        names.append(known.api_name)
    return list(dict.fromkeys(names))


def _library_date() -> float:
    from importlib.util import find_spec

    with suppress(OSError):  # a bundle has no such file, and is dated by ours
        return Path(getattr(find_spec("genai_prices"), "origin", "")).stat().st_mtime
    return resource("companion").stat().st_mtime


def _look_up(model: str, server: str, tariff: Tariff) -> Rates | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        if server:
            _, info = get_snapshot().find_provider_model(model, None, None, f"https://{server}")
        else:
            _, info = get_snapshot().find_provider_model(model, None, "anthropic", None)
    except LookupError:
        return None
    moment = datetime.fromisoformat(tariff.day).replace(hour=12, tzinfo=UTC)
    if tariff.half_hour:
        moment = datetime.fromtimestamp((tariff.half_hour + 0.5) * HALF_HOUR, UTC)
    prices = info.get_prices(moment, {"speed": "fast"} if tariff.fast else None)
    lacks_a_fast_rate = tariff.fast and prices.input_mtok == info.get_prices(moment).input_mtok
    if prices.input_mtok is None or lacks_a_fast_rate:
        return None

    def rate(name: str, otherwise: float) -> float:
        price: Any = getattr(prices, f"{name}_mtok", None)
        if price is None:
            return otherwise
        if not hasattr(price, "tiers"):
            return float(price)
        reached = [tier.price for tier in price.tiers if tier.start <= tariff.tier]
        return float(reached[-1] if reached else price.base)

    plain = rate("input", 0)
    write_5m = rate("cache_write", plain)
    write_1h = rate("cache_write_1h", write_5m if server else plain * 2)
    return Rates(plain, rate("cache_read", plain), write_5m, write_1h, rate("output", 0))


def is_a_listed_provider(server: str) -> bool:
    from genai_prices.data_snapshot import get_snapshot

    try:
        get_snapshot().find_provider(None, None, f"https://{server}")
    except LookupError:
        return False
    return True
