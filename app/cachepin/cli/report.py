"""`report`."""

import sys
from argparse import Namespace
from collections.abc import Iterator

from cachepin.analysis import words
from cachepin.analysis.report import Report
from cachepin.analysis.totals import Totals
from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.ledger.export import report_rows, write_csv
from cachepin.ledger.live import is_subscriber

HEADERS = ("Session", ">Requests", ">Read", ">Created", ">Uncached", ">Output", ">Hit ratio", ">Spent", ">Lost")


def report(home: Home, arguments: Namespace) -> None:
    with current_ledger(home) as ledger:
        found = ledger.report(arguments.since)
        use = ledger.plan_use()
        subscriber = is_subscriber(ledger)
        damaged = sum(ledger.damaged_files().values())
    if arguments.json:
        print_json(found.as_json() | {"plan_use": use, "subscription": subscriber, "damaged_lines": damaged})
    elif arguments.csv:
        write_csv(sys.stdout, *report_rows(found))
    elif found.sessions:
        print_table([">List price" if subscriber and name == ">Spent" else name for name in HEADERS], table_rows(found))
        if subscriber:
            say("", "You are on a subscription, so these dollars are list-price equivalents, and not a bill.")
        say("", *_summary(found.totals))
        if use:
            say(use.sentence)
        say(*found.totals.caveats)
    else:
        say("No calls in this period. Use Claude Code, or try `cachepin demo`.")


def _summary(totals: Totals) -> Iterator[str]:
    if totals.saved_usd is not None:
        yield f"Caching saved {words.dollars(totals.saved_usd)}. Dollars are at list prices."
    if totals.refreshes:
        yield totals.keep_warm_result
    if totals.rebuilds:
        rebuilds = words.counted(totals.rebuilds, "rebuild")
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
    figures = [f"{totals.requests:,}", *map(words.tokens, counts), words.percent(totals.hit_ratio)]
    return [*figures, totals.spent, totals.lost]
