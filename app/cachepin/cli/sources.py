"""`sources`."""

from argparse import Namespace

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.operations.sources import ListedSource, list_sources, merge_sources, remove_source, rename_source
from cachepin.usage.payments import Payment


def sources(home: Home, arguments: Namespace) -> None:
    done = _change(home, arguments) if arguments.action else None
    if done and not arguments.json:
        say(done)
        return
    with current_ledger(home) as ledger:
        listed = list_sources(ledger)
    if arguments.json:
        print_json([one.coverage.as_json() | {"ids": one.ids, "totals": one.totals.as_json()} for one in listed])
    elif listed:
        _print_table(listed)
    else:
        say("There are no calls yet. Use Claude Code, or import a file.")


def _change(home: Home, arguments: Namespace) -> str:
    match arguments.action, arguments.name, arguments.other:
        case "rename", str(name), str(new_name):
            return rename_source(home, name, new_name)
        case "merge", str(name), str(into):
            return merge_sources(home, name, into)
        case "remove", str(name), None:
            return remove_source(home, name)
    raise CachepinError("Write `sources rename SOURCE NAME`, `sources merge SOURCE INTO` or `sources remove SOURCE`.")


def _print_table(listed: list[ListedSource]) -> None:
    payments = [payment for payment in Payment if any(payment.amount(one.totals) for one in listed)]
    rows = []
    for coverage, ids, totals in listed:
        counts = [f"{coverage.days_used:,}", f"{totals.requests:,}"]
        rows.append(
            [coverage.source, " ".join(ids), coverage.words, *counts, *(one.figure(totals) for one in payments)]
        )
    print_table(["Source", "Id", "Covers", ">Days used", ">Requests", *(f">{one.value}" for one in payments)], rows)
