"""`advise` and `prices`."""

import time
from argparse import Namespace

import msgspec

from cachepin.analysis import words
from cachepin.analysis.prices import Tariff
from cachepin.analysis.replay import DAYS, FEWEST_REQUESTS, WhatIf, other_than
from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.config.price_list import Overrides
from cachepin.ledger.replays import replay_history

_NAMES = {"main": "Main conversations", "subagents": "Subagents"}


def advise(home: Home, arguments: Namespace) -> None:
    since = time.time() - DAYS * 86400 if arguments.since is None else arguments.since
    with current_ledger(home) as ledger:
        replays = replay_history(ledger, since)._asdict()
    if arguments.json:
        advised = {name: {"advice": one.better_than(one.current)} for name, one in replays.items()}
        print_json({name: msgspec.to_builtins(one) | advised[name] for name, one in replays.items()})
        return
    rows = [
        (
            _NAMES[name],
            f"{one.requests:,}",
            lifetime + " (now)" * (lifetime == one.current),
            words.percent(outcome.hit_ratio),
            words.dollars(outcome.input_cost_usd),
        )
        for name, one in replays.items()
        for lifetime, outcome in one.outcomes.items()
        if one.requests
    ]
    if not rows:
        say(f"No priced calls to Claude since {time.strftime('%Y-%m-%d', time.localtime(since))}. Try --since.")
        return
    print_table(("Replayed", ">Requests", "Lifetime", ">Hit ratio", ">Input cost"), rows)
    say("", *(f"{_NAMES[name]}: {_advice(one)}" for name, one in replays.items() if one.requests))
    say("These figures are simulated from your history, at list prices.")


def _advice(replay: WhatIf) -> str:
    if replay.current is None or replay.requests < FEWEST_REQUESTS:
        return f"too few requests to tell; it takes {FEWEST_REQUESTS}."
    gain, other = replay.gain_over(replay.current), other_than(replay.current)
    finding = f"{other} would have cost {abs(gain):.1%} {'less' if gain > 0 else 'more'}."
    return f"{finding} " + (
        "See `cachepin fix --dry-run`." if replay.better_than(replay.current) else f"Keep {replay.current}."
    )


def prices(home: Home, arguments: Namespace) -> None:
    if not home.prices.exists():
        save_json(home.prices, Overrides())
    with current_ledger(home) as ledger:
        used = ledger.db.execute("SELECT model, kind, server, local FROM sums GROUP BY model ORDER BY model").fetchall()
        today = time.strftime("%Y-%m-%d")
        rates = {model: ledger.price_of(Tariff(model, today, 0, False, False, *served)) for model, *served in used}
    if arguments.json:
        print_json(rates)
        return
    rows = (
        [model, *([f"{rate:g}" for rate in msgspec.structs.astuple(found)] if found else ["unpriced", *[""] * 4])]
        for model, found in rates.items()
    )
    print_table(("Model", ">Input", ">Read", ">Write 5m", ">Write 1h", ">Output"), rows)
    say("", f"Dollars per million tokens. To add or correct a model, edit {home.prices}:")
    say('  "models": {"my-model": {"input": 3, "output": 15, "read": 0.3}}')
