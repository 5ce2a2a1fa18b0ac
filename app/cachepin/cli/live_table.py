"""What `cachepin` shows where there is no display."""

import queue
import time
from contextlib import suppress

from rich.live import Live
from rich.text import Text

from cachepin.cli.output import say, table_lines
from cachepin.cli.report import table_headers, table_rows
from cachepin.config.paths import Home
from cachepin.control.status import Status
from cachepin.control.supervisor import Supervisor
from cachepin.errors import CachepinError
from cachepin.ledger.read.live import is_subscriber
from cachepin.ledger.read.reader import read_ledger
from cachepin.pricing.formatting import printable


def show_live_table(home: Home, *, demo: bool) -> int:
    changes: queue.SimpleQueue[Status | str] = queue.SimpleQueue()
    supervisor = Supervisor(home, changes.put)
    supervisor.start()
    if demo:
        say("Simulated traffic. To flip a fix, run this in another terminal:")
        say(f"  CACHEPIN_HOME={home.root} cachepin config pin_stamp off")
    else:
        say("No display, so here is the last hour as a table. Ctrl-C leaves the service running.")
    with suppress(KeyboardInterrupt), Live(auto_refresh=False) as live:
        while True:
            status = changes.get()
            if changes.empty():
                live.update(Text("\n".join(_lines(home, status)), no_wrap=True), refresh=True)
    supervisor.end()
    return 0


def _lines(home: Home, status: Status | str) -> list[str]:
    if isinstance(status, str):
        return [printable(status)]
    try:
        with read_ledger(home) as ledger:
            report = ledger.report_up_to_now(time.time() - 3600)
            headers = table_headers(report.totals, is_subscriber(ledger))
            table = table_lines(headers, table_rows(report, latest=4))
    except CachepinError as error:
        table = [str(error)]
    return [f"Serving on port {status.port}", *map(printable, status.faults), "", *table]
