"""Rates for the service and the tray, which must not keep the price tables in their memory."""

import subprocess
from contextlib import suppress

import msgspec

from cachepin.analysis.prices import Rates, Tariff
from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home
from cachepin.config.price_list import LOOK_UP_FLAG, PriceList
from cachepin.errors import CachepinError
from cachepin.servers.server import Billing

_LOOK_UP_SECONDS = 20


class LightPrices:
    """It follows edits of prices.json. The few rates that are not yet remembered are looked up in another process."""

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
            self._list = PriceList(self._home, _look_up_in_another_process)
            self._modified = modified
        return self._list


def _look_up_in_another_process(model: str, server: str, tariff: Tariff) -> Rates | None:
    question = msgspec.json.encode((model, server, tariff))
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        answer = subprocess.check_output(
            [*own_command(), LOOK_UP_FLAG], input=question, timeout=_LOOK_UP_SECONDS, creationflags=flags
        )
    except (OSError, subprocess.SubprocessError):
        raise CachepinError(f"The price of {model} could not be looked up.") from None
    rates: Rates | None = msgspec.json.decode(answer, type=Rates | None)
    return rates
