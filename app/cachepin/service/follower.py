"""Imports Claude Code's transcripts, then follows them, on a thread of its own."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import watchfiles

from cachepin.claude_code.settings.named_servers import name_servers
from cachepin.config.claude_folders import folders_to_read
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.write.importer import Importer
from cachepin.ledger.write.writer import LedgerWriter, NewLedgerError
from cachepin.service.status_feed import StatusFeed
from cachepin.transcripts.folder import folder_to_watch, is_a_transcript

RESCAN_SECONDS = 120
"""Network drives send no events, and a busy system drops some."""
POLL_SECONDS = 2
"""Where the system has no watches left."""
_TICK_SECONDS = 1
_RETRY_SECONDS = 5
Changes = set[tuple[watchfiles.Change, str]]
Folders = dict[Path, tuple[int, int]]
"""With the device and inode of each. A watch stays with those, and not with the name."""


class Follower:
    def __init__(self, home: Home, writer: LedgerWriter, feed: StatusFeed) -> None:
        self.progress: float | None = None
        self.has_caught_up = False
        self._home = home
        self._writer = writer
        self._feed = feed
        self._importer = Importer(writer, name_servers)
        self._turn = threading.Lock()
        self._ended = threading.Event()
        self._next_scan = 0.0
        self._fresh_starts_seen = 0
        self._thread = threading.Thread(target=self._run, name="follower", daemon=True)
        self._thread.start()

    def catch_up(self, folders: Sequence[Path] = ()) -> bool:
        """False where the import has failed."""

        def import_all() -> bool:
            return self._importer.import_all(folders or folders_to_read(self._home), self._show_progress)

        # The first try may only have set a damaged ledger aside.
        succeeded = self._attempt(import_all) or self._attempt(import_all)
        if self.progress is not None or not self.has_caught_up:
            self.has_caught_up = True
            self._show_progress(None)
        return succeeded

    def close(self) -> None:
        self._ended.set()
        self._thread.join(1)

    def _show_progress(self, share: float | None) -> None:
        self.progress = share
        self._feed.changed()

    def _attempt(self, work: Callable[[], bool]) -> bool:
        with self._turn:
            try:
                if work():
                    self._feed.changed()
            except NewLedgerError as error:
                self._feed.fault("new ledger", str(error))
            except Exception as error:
                cause = str(error) if isinstance(error, CachepinError) else f"{type(error).__name__}."
                self._feed.fault("transcripts", f"Transcripts could not be imported: {cause}")
            else:
                self._feed.fault("transcripts", self._importer.warning)
                return True
        self._next_scan = min(self._next_scan, time.monotonic() + _RETRY_SECONDS)
        return False

    def _scan(self) -> None:
        self._next_scan = time.monotonic() + RESCAN_SECONDS
        self._fresh_starts_seen = self._writer.fresh_starts
        self.catch_up()

    def _scan_if_due(self) -> None:
        if time.monotonic() >= self._next_scan or self._fresh_starts_seen != self._writer.fresh_starts:
            self._scan()

    def _project_folders(self) -> Folders:
        folders = {}
        for projects in map(folder_to_watch, folders_to_read(self._home)):
            with suppress(OSError):
                if projects.is_dir():
                    status = projects.stat()
                    folders[projects] = (status.st_dev, status.st_ino)
        return folders

    def _run(self) -> None:
        self._scan()
        while not self._ended.is_set():
            projects = self._project_folders()
            if not projects:
                self._scan_if_due()
                self._ended.wait(_TICK_SECONDS / 2)
                continue
            try:
                self._follow(projects)
            except (OSError, RuntimeError):
                self._poll()

    def _follow(self, projects: Folders) -> None:
        self._scan()
        self._next_scan = 0  # once more after the watch has begun, for what is written in between
        for changes in watchfiles.watch(
            *projects,
            watch_filter=None,
            debounce=200,
            step=100,
            stop_event=self._ended,
            rust_timeout=_TICK_SECONDS * 1000,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            self._take(changes)
            # A folder that is deleted and made again may well get its old inode, but not its watch.
            was_removed = any(
                change is watchfiles.Change.deleted and Path(path) in projects for change, path in changes
            )
            if was_removed or self._project_folders() != projects:
                return
            self._scan_if_due()

    def _poll(self) -> None:
        """Until it is time to try for a watch again."""
        self._feed.notice(f"Transcripts cannot be watched, so they are checked every {POLL_SECONDS} seconds.")
        until = time.monotonic() + RESCAN_SECONDS
        while time.monotonic() < until and not self._ended.wait(POLL_SECONDS):
            self._scan()

    def _take(self, changes: Changes) -> None:
        files = set()
        for change, path in changes:
            if path.endswith((".jsonl", ".meta.json")):
                files.add(path.replace(".meta.json", ".jsonl"))
            elif change is watchfiles.Change.added:  # a new folder may be filled before it is watched
                files.update(map(str, Path(path).glob("**/*.jsonl")))
        files = {file for file in files if is_a_transcript(Path(file))}
        if files:
            self._attempt(lambda: self._importer.import_files(files))
