"""Brings the ledger up to date before a command reads it: through the service if it is up, otherwise here."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home, claude_folder
from cachepin.control.client import ServiceClient, ServiceDownError
from cachepin.errors import CachepinError
from cachepin.ledger.importer import Importer, Progress
from cachepin.ledger.schema import NewerLedgerError
from cachepin.ledger.writer import LedgerSetAsideError, LedgerWriter


def catch_up(
    home: Home, progress: Progress = lambda share: None, warn: Callable[[str], object] = lambda text: None
) -> None:
    if client := ServiceClient.find(home):
        done = threading.Event()
        threading.Thread(target=_relay_progress, args=(client, progress, done), daemon=True).start()
        try:
            with suppress(ServiceDownError):
                for fault in client.catch_up(claude_folder()).faults:
                    warn(fault)
                return
        finally:
            done.set()
    try:
        _import_here(home, progress, warn)
    except LedgerSetAsideError as error:
        warn(str(error))
        _import_here(home, progress, warn)
    except NewerLedgerError:
        raise
    except CachepinError as error:  # what the ledger already holds can still be read
        warn(f"{error} The latest transcripts are left out.")


def _import_here(home: Home, progress: Progress, warn: Callable[[str], object]) -> None:
    with closing(LedgerWriter(home)) as writer:
        (importer := Importer(writer, own_command())).import_all(claude_folder(), progress)
    for path, cause in importer.unreadable.items():
        warn(f"{path} cannot be read: {cause}.")


def _relay_progress(client: ServiceClient, progress: Progress, done: threading.Event) -> None:
    with suppress(CachepinError):
        while not done.wait(0.3):
            if (share := client.status().importing) is not None:
                progress(share)
