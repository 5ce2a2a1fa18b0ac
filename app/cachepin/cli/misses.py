"""`misses` and `diff`."""

import sys
import time
from argparse import Namespace
from pathlib import Path

from cachepin.actions.changed_text import find_changed_text
from cachepin.analysis import words
from cachepin.analysis.advice import ADVICE
from cachepin.analysis.difference import differences
from cachepin.analysis.excerpt import changed_text
from cachepin.analysis.misses import Miss, rank_losses
from cachepin.cli.history import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.export import miss_rows, write_csv
from cachepin.messages.body import LARGEST_BODY, RequestBody
from cachepin.messages.fingerprint import Fingerprint, fingerprint

_HEADERS = (">Id", "Time", "Session", "Agent", "Cause", "Where", ">Tokens", ">Cost", "What happened")


def misses(home: Home, arguments: Namespace) -> None:
    with current_ledger(home) as ledger:
        found = ledger.misses(arguments.since)
    if arguments.show is not None:
        _show(home, arguments.show, found)
    elif arguments.json:
        print_json([miss.as_json() for miss in found])
    elif arguments.csv:
        write_csv(sys.stdout, *miss_rows(found))
    elif found:
        print_table(_HEADERS, map(_row, found))
        say("", "?: inferred, not certain. ~: estimated. `cachepin misses --show ID` shows the text that changed.")
        for loss in rank_losses(found):
            rebuilds = words.counted(loss.rebuilds, "rebuild")
            say("", f"{loss.cause}: {rebuilds}, {loss.tokens:,} tokens, {loss.cost}", f"  {ADVICE[loss.cause]}")
    else:
        say("No rebuilds in this period.")


def _row(miss: Miss) -> list[str]:
    return [
        str(miss.id),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(miss.started)),
        miss.session[:8],
        (miss.agent_name or miss.agent)[:18],
        miss.cause + "?" * (not miss.certain),
        miss.location or "",
        f"{'~' * miss.estimated}{miss.lost_tokens:,}",
        miss.cost if miss.lost_tokens else "",
        miss.sentence,
    ]


def _show(home: Home, miss_id: int, found: list[Miss]) -> None:
    miss = next((miss for miss in found if miss.id == miss_id), None)
    if miss is None:
        raise CachepinError(f"There is no rebuild {miss_id}. `cachepin misses` lists them with their ids.")
    say(miss.sentence, ADVICE[miss.cause], "", *find_changed_text(home, miss_id).splitlines())


def diff(home: Home, arguments: Namespace) -> None:
    (old, old_prefix), (new, new_prefix) = _read(arguments.earlier), _read(arguments.later)
    later = differences(old_prefix, new_prefix)
    first = next(later, None)
    if arguments.json:
        print_json({"cause": first and first.cause, "location": first and first.location})
    elif first is None:
        say("No difference that matters to a cache: the second request continues the first.")
    else:
        text = changed_text(old.get, new.get, first.location or "")
        say(f"{first.cause} at {first.location}: {first.what}.", "", *text.splitlines(), "", ADVICE[first.cause])
        if first.cause == "stamp":
            say("Anthropic's docs say that its own API removes the stamp before caching.")
        say(*(f"Further on, at {one.location}: {one.what}." for one in later))


def _read(path: Path) -> tuple[RequestBody, Fingerprint]:
    if path.stat().st_size > LARGEST_BODY:
        raise CachepinError(f"{path} is larger than the 64 MB that a request may have.")
    try:
        body = RequestBody(path.read_text(encoding="utf-8-sig").encode())
        return body, fingerprint(body)
    except UnicodeError:
        raise CachepinError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise CachepinError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise CachepinError(f"{path} is {error}.") from None
