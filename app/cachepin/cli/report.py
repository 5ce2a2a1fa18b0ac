"""`report`."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.ledger.plan_use import read_account_uses
from cachepin.ledger.read.csv_tables import group_rows, report_rows, write_csv
from cachepin.ledger.read.limits import limits_now
from cachepin.ledger.read.live import is_subscriber
from cachepin.pricing import formatting
from cachepin.usage.groups import Group, Grouping
from cachepin.usage.report import Report
from cachepin.usage.totals import Totals

_HEADERS = ("Session", ">Requests", ">Read", ">Created", ">Uncached", ">Output", ">Hit ratio")
# With these, the bare report fits 24 lines of 80 characters.
_MOST_PROJECTS = 4
_LONGEST_NAME = 26


def report(home: Home, arguments: Namespace) -> None:
    is_for_people = not arguments.json and not arguments.csv
    with current_ledger(home, arguments.source) as ledger:
        found = ledger.report(arguments.since, arguments.until)
        use = ledger.plan_use()
        accounts = read_account_uses(ledger.db)
        subscriber = is_subscriber(ledger)
        damaged = sum(ledger.damaged_files().values())
        limits = limits_now(ledger, configuration_or_defaults(home)) if is_for_people else []
    groups = found.groups(arguments.by) if arguments.by else None
    if arguments.json:
        values = found.as_json() | {"plan_use": use, "subscription": subscriber, "damaged_lines": damaged}
        values["accounts"] = [{"account": one.account, "plan_use": one.use} for one in accounts]
        if groups is not None:
            values["groups"] = [{"key": one.key, "totals": one.totals.as_json()} for one in groups]
        print_json(values)
    elif arguments.csv:
        write_csv(sys.stdout, *(report_rows(found) if groups is None else group_rows(groups)))
    elif found.sessions:
        say(*(limit.sentence for limit in limits))
        _print_for_people(found, arguments, subscriber)
    else:
        say("No calls in this period. Use Claude Code, or try `cachepin demo`.")


def table_headers(subscriber: bool) -> list[str]:
    return [*_HEADERS, ">List price" if subscriber else ">Spent", ">Lost"]


def _print_for_people(found: Report, arguments: Namespace, subscriber: bool) -> None:
    headers = table_headers(subscriber)
    if arguments.by:
        rows = [[one.name, *_figures(one.totals)] for one in found.groups(arguments.by)]
        print_table([arguments.by.label, *headers[1:]], [*rows, ["Total", *_figures(found.totals)]])
    elif arguments.all:
        print_table(headers, table_rows(found))
    else:
        print_table(
            ["Project", ">Requests", *headers[-3:]], _project_rows(found.groups(Grouping.PROJECT), found.totals)
        )
    say("", *_parts(found), *_summary(found.totals, subscriber), *found.totals.caveats)
    if not arguments.by and not arguments.all:
        say("More: --by day, --by model, --all for every session.")


def _project_rows(projects: Sequence[Group], totals: Totals) -> Iterator[list[str]]:
    rows = [(one.name[-_LONGEST_NAME:], one.totals) for one in projects[:_MOST_PROJECTS]]
    rest = projects[_MOST_PROJECTS:]
    if rest:
        rows.append((f"{len(rest):,} more", Totals.sum([one.totals for one in rest])))
    for name, sums in [*rows, ("Total", totals)]:
        yield [name, f"{sums.requests:,}", formatting.percent(sums.hit_ratio), sums.spent, sums.lost]


def _parts(found: Report) -> Iterator[str]:
    measure = found.measure
    whole = measure.amount(found.totals)
    for part, amount in measure.parts(found.totals).items():
        if amount > 0:
            share = formatting.share(amount / whole)
            yield f"{part.label:<15}{measure.figure(amount):>11} {share:>4} of the {measure.noun}"


def _summary(totals: Totals, subscriber: bool) -> Iterator[str]:
    if subscriber:
        yield "You are on a subscription, so these dollars are list prices, and not a bill."
    elif totals.saved_usd is not None:
        yield f"Caching saved {formatting.dollars(totals.saved_usd)}. Dollars are at list prices."
    if totals.refreshes:
        yield totals.keep_warm_result
    if totals.compactions:
        known = f" Those whose request was seen cost {formatting.dollars(totals.compaction_usd)}."
        yield f"{formatting.counted(totals.compactions, 'compaction')}.{known if totals.compaction_usd else ''}"
    if totals.rebuilds:
        rebuilds = formatting.counted(totals.rebuilds, "rebuild")
        yield f"{rebuilds} lost {totals.lost_tokens:,} tokens ({totals.lost}). `cachepin misses` says why."


def table_rows(found: Report, latest: int | None = None) -> Iterator[list[str]]:
    for session in reversed(found.sessions[:latest]):
        yield [f"{session.id[:8]} {session.project_name}"[:40], *_figures(session.totals)]
        if len(session.agents) > 1:
            for depth, agent in session.nested():
                yield ["  " * (depth + 1) + agent.label, *_figures(agent.totals)]
    yield ["Total", *_figures(found.totals)]


def _figures(totals: Totals) -> list[str]:
    counts = (totals.cache_read_tokens, totals.cache_creation_tokens, totals.input_tokens, totals.output_tokens)
    figures = [f"{totals.requests:,}", *map(formatting.tokens, counts), formatting.percent(totals.hit_ratio)]
    return [*figures, totals.spent, totals.lost]
