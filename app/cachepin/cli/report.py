"""`report`."""

import sys
from argparse import Namespace
from collections.abc import Iterator

from cachepin.analysis import words
from cachepin.analysis.report import Report
from cachepin.analysis.totals import Totals
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.ledger.export import report_rows, write_csv
from cachepin.ledger.reader import read_ledger
from cachepin.service.catch_up import catch_up

HEADERS = ("Session", ">Requests", ">Read", ">Created", ">Uncached", ">Output", ">Hit ratio")


def report(home: Home, arguments: Namespace) -> None:
    catch_up(home)
    with read_ledger(home) as ledger:
        found = ledger.report(arguments.since)
    if arguments.json:
        print_json(found.as_json())
    elif arguments.csv:
        write_csv(sys.stdout, *report_rows(found))
    elif found.sessions:
        print_table(HEADERS, table_rows(found))
    else:
        say("No calls yet. Use Claude Code, or try `cachepin demo`.")


def table_rows(found: Report, latest: int | None = None) -> Iterator[list[str]]:
    for session in reversed(found.sessions[:latest]):
        yield [session.id[:8], *_figures(session.totals)]
        if len(session.agents) > 1:
            yield from (
                ["  " * (depth + 1) + agent.label, *_figures(agent.totals)] for depth, agent in session.nested()
            )
    yield ["Total", *_figures(found.totals)]


def _figures(totals: Totals) -> list[str]:
    counts = (totals.cache_read_tokens, totals.cache_creation_tokens, totals.input_tokens, totals.output_tokens)
    return [f"{totals.requests:,}", *map(words.tokens, counts), words.percent(totals.hit_ratio)]
