"""The reverse of the click."""

from contextlib import suppress
from pathlib import Path

from cachepin.claude_code.changes import undo_edits
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError


def undo_fixes(home: Home) -> list[Path]:
    """The service goes on relaying for sessions that still use it, and ends once they have drained."""
    restored = undo_edits(home)
    if restored and (client := ServiceClient.find(home)):
        with suppress(CachepinError):
            client.stop("drained")
            client.announce()
    return restored
