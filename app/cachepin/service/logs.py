"""The service's log. It never holds a credential or prompt text."""

import logging
import sys
import traceback
from logging.handlers import RotatingFileHandler

from cachepin.config.paths import Home
from cachepin.proxy.relay import ReplyCutError

log = logging.getLogger("cachepin")


def start_logging(home: Home) -> None:
    handlers: list[logging.Handler] = [RotatingFileHandler(home.log, maxBytes=2**20, backupCount=1, delay=True)]
    if sys.stderr and sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.addFilter(_without_exception_text)
    logging.raiseExceptions = False
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s", handlers=handlers)
    log.setLevel(logging.INFO)


def _without_exception_text(record: logging.LogRecord) -> bool:
    """An exception's text may quote a header or a prompt, so only its type and place are logged."""
    if not record.exc_info:
        return True
    _, error, trace = record.exc_info
    if isinstance(error, ReplyCutError):
        return False
    frames = traceback.extract_tb(trace)
    place = f"{frames[-1].name}:{frames[-1].lineno}" if frames else "an unknown place"
    record.msg = f"{type(error).__name__} in {place}"
    record.args = None
    record.exc_info = None
    return True
