"""`limits`."""

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence

from cachepin.cli.ledger import current_ledger
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.paths import Home
from cachepin.ledger.plan_use import read_windows
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.ledger.read.limits import plan_limits, window_takers
from cachepin.ledger.read.reader import LedgerReader
from cachepin.operations.plan import plan_for
from cachepin.operations.titles import session_title
from cachepin.pricing import formatting
from cachepin.savings.lasting import what_would_have_made_it_last
from cachepin.usage.groups import folder_name
from cachepin.usage.windows import Window

_MOST_WINDOWS = 12
_MOST_TAKERS = 3
_LONGEST_TITLE = 50
_NONE_SEEN = "No limit of a subscription has been seen. The companion, the status line and the proxy each report them."


def limits(home: Home, arguments: Namespace) -> None:
    with current_ledger(home) as ledger:
        windows = read_windows(ledger.db)
        if arguments.json:
            print_json([window.as_json() for window in windows])
        elif windows:
            _print_for_people(home, ledger, windows)
        else:
            say(_NONE_SEEN)


def _print_for_people(home: Home, ledger: LedgerReader, windows: Sequence[Window]) -> None:
    now = [limit.sentence for limit in plan_limits(ledger)]
    if now:
        say(*now, "")
    print_table(("Window", "Account", "Resets", ">Used", "Reached"), map(_row, windows[:_MOST_WINDOWS]))
    if len(windows) > _MOST_WINDOWS:
        say(f"--json lists all {len(windows):,}.")
    last_reached = next((window for window in windows if window.reached_at), None)
    if last_reached is not windows[0]:
        say(*_taker_lines(ledger, windows[0]))
    if last_reached:
        say(*_taker_lines(ledger, last_reached))
        plan = plan_for(home, read_history_summary(ledger, None))
        lasting = what_would_have_made_it_last(last_reached, plan)
        if lasting:
            say(lasting, *(f"  {step.title}" for step in plan.steps), "`cachepin fix --all` takes them.")


def _row(window: Window) -> list[str]:
    resets = _moment(window.resets) if window.resets else "not known"
    reached = _moment(window.reached_at) if window.reached_at else ""
    return [window.name.label, folder_name(window.account), resets, f"{window.used:.0%}", reached]


def _taker_lines(ledger: LedgerReader, window: Window) -> Iterator[str]:
    takers = window_takers(ledger, window)
    if takers:
        yield ""
        yield f"{window.name.label} up to {_moment(window.end)}, by session (an estimate):"
    for taker in takers[:_MOST_TAKERS]:
        title = session_title(taker.session)[:_LONGEST_TITLE]
        yield f"{formatting.share(taker.share):>6}  {title} ({taker.session.project_name})"


def _moment(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
