"""`advise` and `prices`."""

import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.config.stores.price_list import Overrides
from cachepin.diagnosis.causes import SHORTENED_LIFETIMES
from cachepin.ledger.read.first_prompt_costs import read_first_prompts
from cachepin.ledger.read.history_summary import read_history_summary, start_of_the_latest_days
from cachepin.operations.plan import plan_for
from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.history import Group, GroupHistory
from cachepin.savings.replay import Outcome, Scenario
from cachepin.usage.first_prompt import FirstPrompts, PartKind

_MOST_PROJECTS = 3
_MOST_PARTS = 5
_MOST_ADVICE = 3
_CHOICES = {
    f"{lifetime}{suffix}": Scenario(lifetime, actions)
    for suffix, actions in (("", ()), ("+warm", (REFRESH,)))
    for lifetime in Lifetime
}
"""By the names that scripts know them by. Those without a refresh come first, and so win among equals."""


def advise(home: Home, arguments: Namespace) -> None:
    with current_ledger(home) as ledger:
        since = start_of_the_latest_days(ledger) if arguments.since is None else arguments.since
        summary = read_history_summary(ledger, None, since)
        rebuilds = ledger.rebuilds(since, losses_only=True)
        first_prompts = read_first_prompts(ledger, since)
    groups = summary.history.groups
    plan = plan_for(home, summary, Path.cwd())
    if arguments.json:
        replayed = {group.value: _as_json(history) for group, history in groups.items()}
        print_json({**replayed, "savings": plan.as_json(), "first_prompt": first_prompts})
        return
    if not summary.history.requests:
        say(f"No priced calls to Claude since {time.strftime('%Y-%m-%d', time.localtime(since))}. Try --since.")
        _print_first_prompts(first_prompts)
        return
    say(*plan.lines)
    if plan.steps:
        say("`cachepin fix --all --dry-run` shows what would change.")
    say(*dict.fromkeys(rebuild.advice for rebuild in rebuilds if rebuild.detail in SHORTENED_LIFETIMES), "")
    rows = [row for group, history in groups.items() if history.requests for row in _rows(group, history)]
    print_table(("Replayed", ">Requests", "Lifetime", ">Hit ratio", ">Refreshes", ">Input cost"), rows)
    say("", "These figures are simulated from your history, at list prices.")
    _print_first_prompts(first_prompts)


def _print_first_prompts(found: FirstPrompts) -> None:
    for prompt in found.projects[:_MOST_PROJECTS]:
        say("", prompt.project, prompt.headline, *(advice.sentence for advice in prompt.advice[:_MOST_ADVICE]))
        # A name with no size says little here, unless it is all of the skills or a whole server.
        telling = [part for part in prompt.parts if part.estimated_tokens or part.kind is not PartKind.TOOL]
        if len(telling) > 1:
            rows = [[part.label, part.size, part.cost, part.last_use] for part in telling[:_MOST_PARTS]]
            print_table(("Largest parts", ">Tokens", ">Cost", "Last used here"), rows)
    if found.projects:
        say("", found.caveat, "`cachepin advise --json` has every project and part.")


def _as_json(history: GroupHistory) -> dict[str, object]:
    outcomes = {name: _outcome_as_json(history.outcome(scenario)) for name, scenario in _CHOICES.items()}
    return {
        "requests": history.requests,
        "current": history.current,
        "outcomes": outcomes,
        "was_kept_warm": history.was_kept_warm,
        "advice": history.better_lifetime,
        "best": _cheapest(history),
    }


def _outcome_as_json(outcome: Outcome) -> dict[str, object]:
    return {
        "hit_ratio": outcome.hit_ratio,
        "input_cost_usd": outcome.input_cost_usd,
        "refreshes": outcome.orders[REFRESH.name],
        "refresh_usd": outcome.orders_usd.get(REFRESH.name, 0.0),
    }


def _cheapest(history: GroupHistory) -> str | None:
    return min(_CHOICES, key=lambda name: history.outcome(_CHOICES[name]).input_cost_usd) if history.requests else None


def _rows(group: Group, history: GroupHistory) -> Iterator[list[str]]:
    for name, scenario in _CHOICES.items():
        outcome = history.outcome(scenario)
        yield [
            group.label.capitalize(),
            f"{history.requests:,}",
            f"{name} (cheapest)" if name == _cheapest(history) else name,
            formatting.percent(outcome.hit_ratio),
            f"{outcome.orders[REFRESH.name]:,}",
            formatting.dollars(outcome.input_cost_usd),
        ]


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
