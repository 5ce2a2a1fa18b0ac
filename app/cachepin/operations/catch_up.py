"""Brings the ledger up to date before a command reads it: through the service if it is up, otherwise here."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from cachepin.claude_code.hook import is_outdated
from cachepin.claude_code.settings.named_servers import name_servers
from cachepin.claude_code.settings.retention import delete_old_prompt_text
from cachepin.config.claude_folders import folders_to_read
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, ServiceDownError
from cachepin.errors import CachepinError, NewerFormatError
from cachepin.ledger.write.backlog import store_backlog
from cachepin.ledger.write.importer import Importer, Progress
from cachepin.ledger.write.writer import LedgerWriter, NewLedgerError

Warn = Callable[[str], object]


def catch_up(home: Home, progress: Progress = lambda share: None, warn: Warn = lambda text: None) -> None:
    delete_old_prompt_text(home)  # the service, which does this too, may not have run for weeks
    service = ServiceClient.find(home)
    if service and not is_outdated(service.version):
        with suppress(ServiceDownError):
            _import_in_the_service(service, folders_to_read(home), progress, warn)
            return
    try:
        _import_here(home, progress, warn)
    except NewLedgerError as error:
        warn(str(error))
        _import_here(home, progress, warn)
    except NewerFormatError:
        raise
    except CachepinError as error:  # what the ledger already holds can still be read
        warn(f"{error} The latest transcripts are left out.")


def _import_here(home: Home, progress: Progress, warn: Warn) -> None:
    with closing(LedgerWriter(home)) as writer:
        if loss := store_backlog(home, writer):
            warn(loss)
        importer = Importer(writer, name_servers)
        importer.import_all(folders_to_read(home), progress)
    if importer.warning:
        warn(importer.warning)


def _import_in_the_service(service: ServiceClient, folders: list[Path], progress: Progress, warn: Warn) -> None:
    done = threading.Event()
    threading.Thread(target=_relay_progress, args=(service, progress, done), daemon=True).start()
    try:
        for fault in service.catch_up(folders).faults:
            warn(fault)
    finally:
        done.set()


def _relay_progress(service: ServiceClient, progress: Progress, done: threading.Event) -> None:
    with suppress(CachepinError):
        while not done.wait(0.3):
            share = service.status().importing
            if share is not None:
                progress(share)
