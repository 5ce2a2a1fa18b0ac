"""`misses` and `diff`."""

import sys
import time
from argparse import Namespace
from pathlib import Path

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.diagnosis.advice import advice_for
from cachepin.diagnosis.causes import Cause
from cachepin.diagnosis.difference import differences
from cachepin.diagnosis.excerpt import changed_text, notes_on
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.read.csv_tables import rebuild_rows, write_csv
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.messages.body import LARGEST_BODY, RequestBody
from cachepin.messages.fingerprint import Fingerprint, fingerprint
from cachepin.operations.changed_text import find_changed_text
from cachepin.operations.plan import plan_for
from cachepin.pricing import formatting
from cachepin.usage.rebuilds import CauseAdvice, Rebuild, advice_by_cause

_HEADERS = (">Id", "Time", "Session", "Agent", "Cause", "Where", ">Tokens", ">Cost", "What happened")
_MOST_ROWS = 20


def misses(home: Home, arguments: Namespace) -> None:
    period = (arguments.since, arguments.until)
    with current_ledger(home, arguments.source, arguments.projects) as ledger:
        found = ledger.rebuilds(*period)
        is_for_people = arguments.show is None and not arguments.json and not arguments.csv
        has_expiries = any(rebuild.cause is Cause.EXPIRED for rebuild in found)
        summary = read_history_summary(ledger, None, *period) if is_for_people and has_expiries else None
    if arguments.show is not None:
        _show(home, arguments.show, found)
    elif arguments.json:
        print_json([rebuild.as_json() for rebuild in found])
    elif arguments.csv:
        write_csv(sys.stdout, *rebuild_rows(found))
    else:
        for one in advice_by_cause(found):
            _say_advice(one)
        if summary:
            say(*plan_for(home, summary, Path.cwd()).lines, "")
        _list(found, everything=arguments.all)


def _say_advice(one: CauseAdvice) -> None:
    lost = one.lost
    heading = f"{lost.cause}: {formatting.counted(lost.rebuilds, 'rebuild')}, {lost.tokens:,} tokens, {lost.cost}"
    say(heading, f"  {one.advice}", "")


def _list(found: list[Rebuild], *, everything: bool) -> None:
    listed = sorted(found, key=lambda rebuild: rebuild.weight, reverse=True)
    if not everything:
        listed = [rebuild for rebuild in listed if rebuild.cause is not Cause.COLD][:_MOST_ROWS]
    if listed:
        print_table(_HEADERS, map(_row, listed))
        say("", "?: inferred, not certain. ~: estimated. `cachepin misses --show ID` shows the text that changed.")
    else:
        say("No rebuilds in this period.")
    if len(listed) < len(found):
        say(f"--all lists {len(found) - len(listed):,} more, first requests included.")


def _row(rebuild: Rebuild) -> list[str]:
    return [
        str(rebuild.id),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(rebuild.started)),
        rebuild.session[:8],
        (rebuild.agent_name or rebuild.agent)[:18],
        rebuild.cause if rebuild.certain else f"{rebuild.cause}?",
        rebuild.location or "",
        f"~{rebuild.lost_tokens:,}" if rebuild.estimated else f"{rebuild.lost_tokens:,}",
        rebuild.cost if rebuild.lost_tokens else "",
        rebuild.sentence,
    ]


def _show(home: Home, rebuild_id: int, found: list[Rebuild]) -> None:
    rebuild = next((rebuild for rebuild in found if rebuild.id == rebuild_id), None)
    if rebuild is None:
        raise CachepinError(f"There is no rebuild {rebuild_id}. `cachepin misses` lists them with their ids.")
    say(rebuild.sentence, rebuild.evidence.sentence, rebuild.advice, "")
    say(*find_changed_text(home, rebuild_id).splitlines())


def diff(home: Home, arguments: Namespace) -> None:
    old, old_prefix = _read(arguments.earlier)
    new, new_prefix = _read(arguments.later)
    later = differences(old_prefix, new_prefix)
    first = next(later, None)
    notes = list(notes_on(old, new))
    if arguments.json:
        found = {"cause": first and first.cause, "location": first and first.location}
        print_json(found | {"notes": notes} if notes else found)
        return
    if first is None:
        say("No difference that matters to a cache: the second request continues the first.")
    else:
        text = changed_text(old.get, new.get, first.location or "")
        say(f"{first.cause} at {first.location}: {first.what}.", "", *text.splitlines(), "")
        say(advice_for(first.cause, first.detail))
        if first.cause is Cause.STAMP:
            say("Anthropic's docs say that its own API removes the stamp before caching.")
        say(*(f"Further on, at {one.location}: {one.what}." for one in later))
    say(*(f"Note: {note}" for note in notes))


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
    except BAD_JSON as error:
        raise CachepinError(f"{path} is {error}.") from None
