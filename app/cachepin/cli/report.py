"""`report`."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.ledger.plan_use import read_account_uses
from cachepin.ledger.read.coverage import days_of, gaps, read_coverage
from cachepin.ledger.read.csv_tables import Table, choice_rows, group_rows, report_rows, write_csv
from cachepin.ledger.read.limits import limits_now
from cachepin.ledger.read.live import is_subscriber
from cachepin.pricing import formatting
from cachepin.usage.groups import NOT_KNOWN, Group, Grouping
from cachepin.usage.model_choice import CAVEAT, largest_choice, model_choices
from cachepin.usage.payments import cost_figures, is_all_list_price, mixed_payments, payments_in_words
from cachepin.usage.report import Report
from cachepin.usage.totals import Totals

_HEADERS = ("Session", ">Requests", ">Read", ">Created", ">Uncached", ">Output", ">Hit ratio")
# With these, the bare report fits 24 lines of 80 characters.
_MOST_PROJECTS = 4
_LONGEST_NAME = 26
_MORE = "More: --cheaper, --by, --all."


def report(home: Home, arguments: Namespace) -> None:
    if arguments.html:
        _write_a_page(home, arguments)
        return
    is_for_people = not arguments.json and not arguments.csv
    with current_ledger(home, arguments.source, arguments.projects) as ledger:
        found = ledger.report(arguments.since, arguments.until)
        coverage = read_coverage(ledger, found, days_of(found, arguments.since, arguments.until))
        use = ledger.plan_use()
        accounts = read_account_uses(ledger.db)
        subscriber = is_subscriber(ledger)
        damaged = sum(ledger.damaged_files().values())
        limits = limits_now(ledger, configuration_or_defaults(home)) if is_for_people else []
    if arguments.json:
        values = found.as_json() | {"plan_use": use, "subscription": subscriber, "damaged_lines": damaged}
        values["notes"] = [*found.totals.caveats, *gaps(coverage)]
        values["accounts"] = [{"account": one.account, "plan_use": one.use} for one in accounts]
        values["sources"] = [one.as_json() for one in coverage]
        values["model_choices"] = [one.as_json() for one in model_choices(found.slices)]
        if arguments.by:
            groups = found.groups(*arguments.by)
            values["groups"] = [
                {"key": one.keys[0], "keys": one.keys, "totals": one.totals.as_json()} for one in groups
            ]
        print_json(values)
    elif arguments.csv:
        write_csv(sys.stdout, *_as_a_table(found, arguments))
    elif found.sessions:
        say(*(limit.sentence for limit in limits))
        _print_for_people(found, arguments, is_all_list_price(found.totals, subscriber=subscriber))
        say(*gaps(coverage))
    else:
        say("No calls in this period. Use Claude Code, or try `cachepin demo`.", *gaps(coverage))


def _write_a_page(home: Home, arguments: Namespace) -> None:
    from cachepin.operations.page.content import Wanted, read_page  # Jinja would slow every other report
    from cachepin.operations.page.html import check_the_place, save_html

    check_the_place(arguments.html)
    wanted = Wanted(
        since=arguments.since,
        until=arguments.until,
        source=arguments.source,
        by=arguments.by,
        sessions=arguments.all,
        titles=arguments.titles,
        paths=arguments.paths,
        cheaper=arguments.cheaper,
    )
    with current_ledger(home, arguments.source, arguments.projects) as ledger:
        save_html(read_page(ledger, wanted), arguments.html)
    say(f"Wrote {arguments.html}.")


def _as_a_table(found: Report, arguments: Namespace) -> Table:
    if arguments.cheaper:
        return choice_rows(model_choices(found.slices))
    return group_rows(found.groups(*arguments.by), len(arguments.by)) if arguments.by else report_rows(found)


def table_headers(totals: Totals, at_list_prices: bool) -> list[str]:
    costs = [payment.value for payment in mixed_payments(totals)] or ["List price" if at_list_prices else "Spent"]
    return [*_HEADERS, *(f">{cost}" for cost in costs), ">Lost"]


def _print_for_people(found: Report, arguments: Namespace, at_list_prices: bool) -> None:
    if arguments.cheaper:
        _print_model_choices(found)
        return
    totals = found.totals
    headers = table_headers(totals, at_list_prices)
    if arguments.by:
        rows = [[*one.names, *_figures(one.totals, totals)] for one in found.groups(*arguments.by)]
        rows.append([*("Total", "")[: len(arguments.by)], *_figures(totals, totals)])
        print_table([*(by.label for by in arguments.by), *headers[1:]], rows)
    elif arguments.all:
        print_table(headers, table_rows(found))
    else:
        short_headers = ["Project", ">Requests", *headers[len(_HEADERS) - 1 :]]
        print_table(short_headers, _project_rows(found.groups(Grouping.PROJECT), totals))
    say("", *_parts(found), *_summary(totals, at_list_prices), *totals.caveats)
    if not arguments.by and not arguments.all:
        choice = largest_choice(model_choices(found.slices), totals)
        say(f"{choice} That is only arithmetic. {_MORE}" if choice else _MORE)


def _print_model_choices(found: Report) -> None:
    choices = model_choices(found.slices)
    if not choices:
        say("No model that was used has a cheaper one with a known price.")
        return
    rows = []
    for one in choices:
        costs = [formatting.dollars(one.cost_usd), one.cheaper_model, formatting.dollars(one.cheaper_usd)]
        rows.append([one.project_name, one.agent_type or NOT_KNOWN, one.model, *costs])
    print_table(["Project", "Agent type", "Model", ">At list prices", "Next cheaper", ">The same tokens"], rows)
    say("", largest_choice(choices, found.totals) or "", CAVEAT)


def _project_rows(projects: Sequence[Group], totals: Totals) -> Iterator[list[str]]:
    rows = [(one.name[-_LONGEST_NAME:], one.totals) for one in projects[:_MOST_PROJECTS]]
    rest = projects[_MOST_PROJECTS:]
    if rest:
        rows.append((f"{len(rest):,} more", Totals.sum([one.totals for one in rest])))
    for name, sums in [*rows, ("Total", totals)]:
        yield [name, f"{sums.requests:,}", formatting.percent(sums.hit_ratio), *cost_figures(sums, totals), sums.lost]


def _parts(found: Report) -> Iterator[str]:
    measure = found.measure
    whole = measure.amount(found.totals)
    for part, amount in measure.parts(found.totals).items():
        if amount > 0:
            share = formatting.share(amount / whole)
            yield f"{part.label:<15}{measure.figure(amount):>11} {share:>4} of the {measure.noun}"


def _summary(totals: Totals, at_list_prices: bool) -> Iterator[str]:
    if mixed_payments(totals):
        yield f"{payments_in_words(totals)}. The other dollars mix these."
    elif at_list_prices:
        yield "This was on a subscription, so these dollars are list prices, and not a bill."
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
        yield [f"{session.id[:8]} {session.project_name}"[:40], *_figures(session.totals, found.totals)]
        if len(session.agents) > 1:
            for depth, agent in session.nested():
                yield ["  " * (depth + 1) + agent.label, *_figures(agent.totals, found.totals)]
    yield ["Total", *_figures(found.totals, found.totals)]


def _figures(totals: Totals, whole: Totals) -> list[str]:
    counts = (totals.cache_read_tokens, totals.cache_creation_tokens, totals.input_tokens, totals.output_tokens)
    figures = [f"{totals.requests:,}", *map(formatting.tokens, counts), formatting.percent(totals.hit_ratio)]
    return [*figures, *cost_figures(totals, whole), totals.lost]
