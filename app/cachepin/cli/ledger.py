"""What the commands that read history have in common."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cachepin.cli.output import warn
from cachepin.config.paths import Home
from cachepin.ledger.read.reader import LedgerReader, read_ledger
from cachepin.operations.catch_up import catch_up
from cachepin.pricing.formatting import counted


def catch_up_visibly(home: Home) -> None:
    if not sys.stderr.isatty():
        catch_up(home, warn=warn)
        return
    catch_up(home, lambda share: print(f"Importing transcripts: {share:.0%}", end="\r", file=sys.stderr), warn)
    print(" " * 30, end="\r", file=sys.stderr)


@contextmanager
def current_ledger(home: Home, source: str | None = None, projects: Sequence[str] = ()) -> Iterator[LedgerReader]:
    gc.disable()  # the command is short, and looking for cycles among its rows takes a tenth of it
    catch_up_visibly(home)
    with read_ledger(home) as ledger:
        damaged = ledger.damaged_files()
        if damaged:
            lines = counted(sum(damaged.values()), "damaged line")
            files = counted(len(damaged), "transcript")
            example = "" if projects else f", such as {min(damaged)}"  # whose path may name another project
            warn(f"Skipped {lines} in {files}{example}. The rest was read.")
        ledger.narrow(source, projects)
        yield ledger
