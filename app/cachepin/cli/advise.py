"""`advise` and `prices`."""

import time
from argparse import Namespace
from collections.abc import Iterator

import msgspec

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.config.stores.price_list import Overrides
from cachepin.diagnosis.causes import SHORTENED_LIFETIMES
from cachepin.ledger.read.replays import replay_history
from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.replay import DAYS, FEWEST_REQUESTS, SMALLEST_GAIN, WhatIf

_NAMES = {"main": "Main conversations", "subagents": "Subagents"}


def advise(home: Home, arguments: Namespace) -> None:
    since = time.time() - DAYS * 86400 if arguments.since is None else arguments.since
    with current_ledger(home) as ledger:
        replays = replay_history(ledger, since)._asdict()
        rebuilds = ledger.rebuilds(since, losses_only=True)
    if arguments.json:
        print_json({name: _as_json(replay) for name, replay in replays.items()})
        return
    replayed = {_NAMES[name]: replay for name, replay in replays.items() if replay.requests}
    if not replayed:
        say(f"No priced calls to Claude since {time.strftime('%Y-%m-%d', time.localtime(since))}. Try --since.")
        return
    rows = [row for name, replay in replayed.items() for row in _rows(name, replay)]
    print_table(("Replayed", ">Requests", "Lifetime", ">Hit ratio", ">Refreshes", ">Input cost"), rows)
    say("", *(f"{name}: {_advice(replay)}" for name, replay in replayed.items()))
    say(*dict.fromkeys(rebuild.advice.text for rebuild in rebuilds if rebuild.detail in SHORTENED_LIFETIMES))
    say("These figures are simulated from your history, at list prices.")


def _as_json(replay: WhatIf) -> dict[str, object]:
    return {**msgspec.to_builtins(replay), "advice": replay.better_than(replay.current), "best": replay.best}


def _rows(name: str, replay: WhatIf) -> Iterator[list[str]]:
    for choice, outcome in replay.outcomes.items():
        shown = f"{choice} (cheapest)" if choice is replay.best else choice
        figures = [
            formatting.percent(outcome.hit_ratio),
            f"{outcome.refreshes:,}",
            formatting.dollars(outcome.input_cost_usd),
        ]
        yield [name, f"{replay.requests:,}", shown, *figures]


def _advice(replay: WhatIf) -> str:
    if replay.current is None or (replay.requests < FEWEST_REQUESTS and not replay.better_than(replay.current)):
        return f"too few requests to tell; it takes {FEWEST_REQUESTS}."
    gain = replay.gain_over(replay.current)
    difference = f"{abs(gain):.1%} {'less' if gain > 0 else 'more'}"
    finding = f"you use {replay.current}, and {replay.current.other} would have cost {difference}."
    best = replay.best
    cheapest_alone = min(map(replay.cost, Lifetime))
    if best and best.is_warm and replay.cost(best.lifetime, warm=True) <= cheapest_alone * (1 - SMALLEST_GAIN):
        saved = 1 - replay.cost(best.lifetime, warm=True) / replay.cost(replay.current)
        return f"{finding} {best} would have cost {saved:.1%} less. See `cachepin fix --keep-warm --dry-run`."
    if replay.better_than(replay.current):
        return f"{finding} See `cachepin fix --dry-run`."
    return f"{finding} Keep {replay.current}."


def prices(home: Home, arguments: Namespace) -> None:
    if not home.prices.exists():
        save_json(home.prices, Overrides())
    with current_ledger(home) as ledger:
        rates = ledger.todays_rates()
    if arguments.json:
        print_json(rates)
        return
    rows = [[model, *_rate_cells(found)] for model, found in rates.items()]
    print_table(("Model", ">Input", ">Read", ">Write 5m", ">Write 1h", ">Output"), rows)
    say("", f"Dollars per million tokens. To add or correct a model, edit {home.prices}:")
    say('  "models": {"my-model": {"input": 3, "output": 15, "read": 0.3}}')


def _rate_cells(rates: Rates | None) -> list[str]:
    if rates is None:
        return ["unpriced", "", "", "", ""]
    return [f"{rate:g}" for rate in msgspec.structs.astuple(rates)]
