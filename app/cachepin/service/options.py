"""The configuration as it stands on disk right now, with the flags of `serve` on top."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cachepin.config.configuration import Configuration, change_configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.service.status_feed import StatusFeed


class LiveOptions:
    def __init__(self, home: Home, flags: Mapping[str, Any], feed: StatusFeed) -> None:
        self._home = home
        self._path = home.configuration
        self._flags = dict(flags)
        self._feed = feed
        self._signature: object = object()
        self._current = Configuration().changed(flags)

    @property
    def current(self) -> Configuration:
        """A file that cannot be read leaves the last good options in force."""
        signature = None
        with suppress(OSError):
            stat = self._path.stat()
            signature = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        if signature != self._signature:
            self._signature = signature
            try:
                self._current = load_configuration(self._home).changed(self._flags)
                self._feed.fault("configuration", None)
            except (CachepinError, OSError) as error:
                self._feed.fault("configuration", str(error))
            self._feed.changed()
        return self._current

    def change(self, changes: Mapping[str, Any]) -> None:
        """A toggle is the user's later word, so it ends the flag for the same option."""
        change_configuration(self._home, changes)
        self._flags = {name: value for name, value in self._flags.items() if name not in changes}
        self._signature = object()
        self._feed.changed()
