"""The service's two marks in our folder: the lock that makes it the only one, and the file that says where it is.

It serves without them where the folder is full or read-only.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec
from filelock import FileLock, Timeout

from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, last_address
from cachepin.control.status import Address, StopWhen
from cachepin.errors import CachepinError
from cachepin.service.status_feed import StatusFeed

_ENDING_SECONDS = 8
"""How long a service that was told to end may still hold the lock."""
_LONGEST_STREAM_SECONDS = 3600


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Presence:
    def __init__(self, home: Home, address: Address, feed: StatusFeed) -> None:
        self._home = home
        self._address = address
        self._feed = feed
        self._lock_path = home.lock("service")
        self._lock_inode = self._inode_of_the_lock()
        self._is_published = False
        self.publish()
        earlier = None if self._is_published else last_address(home)
        if earlier:  # the hook and the commands can only check the token that is in the file
            self._address = msgspec.structs.replace(address, token=earlier.token)

    @property
    def token(self) -> str:
        return self._address.token

    def publish(self) -> None:
        if self._is_published and self._home.service_address.exists():
            return
        try:
            save_json(self._home.service_address, self._address)
            if not self._is_published:
                self._home.stopped_marker.unlink(missing_ok=True)
        except OSError as error:
            self._feed.fault(
                "address", f"{self._home.root} cannot be written: {error.strerror}. Requests still go through."
            )
        else:
            self._is_published = True
            self._feed.fault("address", None)

    @property
    def is_folder_gone(self) -> bool:
        """The folder itself would not tell, as the next write makes it again."""
        return self._lock_inode is not None and self._inode_of_the_lock() != self._lock_inode

    def _inode_of_the_lock(self) -> int | None:
        try:
            return self._lock_path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None


def was_stopped_while_starting(home: Home) -> bool:
    """Its starter removed the marker, unless the folder is read-only."""
    return home.stopped_marker.exists() and os.access(home.root, os.W_OK)


@contextmanager
def only_service(home: Home, replace: bool) -> Iterator[None]:
    lock = FileLock(home.lock("service"))
    with ExitStack() as waiting:
        older = ServiceClient.find(home) if replace else None
        if older:
            _become_the_successor(home, waiting)
            older.stop(StopWhen.IDLE)
        _take_lock(lock, home, older)
    try:
        yield
    finally:
        lock.release()


def _become_the_successor(home: Home, waiting: ExitStack) -> None:
    """Each prompt starts one while the older service is busy, and one is enough."""
    with suppress(OSError):
        try:
            waiting.enter_context(FileLock(home.lock("upgrade"), timeout=0))
        except Timeout:
            raise CachepinError("Another service is already waiting to take over.") from None


def _take_lock(lock: FileLock, home: Home, older: ServiceClient | None) -> None:
    """The lock may be held by a service that is just ending, or by one that is just starting, which then wins."""
    deadline = time.monotonic() + (_LONGEST_STREAM_SECONDS if older else _ENDING_SECONDS)
    while time.monotonic() < deadline:
        try:
            lock.acquire(timeout=0.1, poll_interval=0.02)
            return
        except Timeout:
            running = ServiceClient.find(home)
        except OSError:  # no lock can be made, so the port alone keeps a second service out
            running = ServiceClient.find(home)
            if running is None:
                return
            time.sleep(0.1)
        if running and (older is None or older.address.pid != running.address.pid):
            raise CachepinError(
                f"cachepin is already serving on port {running.address.port} (process {running.address.pid}). "
                "End it with `cachepin stop`, or give this one its own CACHEPIN_HOME and port."
            )
    raise CachepinError(f"Another cachepin service is using {home.root}. End it with `cachepin stop --force`.")
