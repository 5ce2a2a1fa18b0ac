"""Imports Claude Code's transcripts, then follows them, on a thread of its own."""

import threading
from collections.abc import Callable
from pathlib import Path

from cachepin.claude_code.hook import own_command
from cachepin.errors import CachepinError
from cachepin.ledger.importer import Importer
from cachepin.ledger.writer import LedgerSetAsideError, LedgerWriter
from cachepin.service.allocator import return_free_memory
from cachepin.service.status_feed import StatusFeed

RESCAN_SECONDS = 120
"""Network drives send no events, and a busy system drops some."""
_RETRY_SECONDS = 5
_ADDED = 1


class Follower:
    def __init__(self, claude: Path, writer: LedgerWriter, feed: StatusFeed) -> None:
        self.progress: float | None = None
        self._claude = claude
        self._feed = feed
        self._importer = Importer(writer, own_command())
        self._turn = threading.Lock()
        self._ended = threading.Event()
        self._behind = False
        self._thread = threading.Thread(target=self._run, name="follower", daemon=True)
        self._thread.start()

    def catch_up(self, claude: Path | None = None) -> None:
        for _ in range(2):  # the first try may only set a damaged ledger aside
            self._behind = False
            self._attempt(lambda: self._importer.import_all(claude or self._claude, self._show_progress))
            if not self._behind:
                break
        if self.progress is not None:
            self._show_progress(None)
            return_free_memory()

    def close(self) -> None:
        self._ended.set()
        self._thread.join(1)

    def _show_progress(self, share: float | None) -> None:
        self.progress = share
        self._feed.changed()

    def _attempt(self, work: Callable[[], bool]) -> None:
        fault = None
        with self._turn:
            try:
                if work():
                    self._feed.changed()
            except LedgerSetAsideError as error:
                self._behind = True
                self._feed.fault("damage", str(error))
            except Exception as error:
                self._behind = True
                cause = str(error) if isinstance(error, CachepinError) else f"{type(error).__name__}."
                fault = f"Transcripts could not be imported: {cause}"
            unreadable = (f"{path} cannot be read: {cause}." for path, cause in self._importer.unreadable.items())
            self._feed.fault("transcripts", fault or next(unreadable, None))

    def _run(self) -> None:
        projects = self._claude / "projects"
        if not projects.is_dir():
            self.catch_up()  # derives what a killed service had only stored
        while not self._ended.is_set():
            if not projects.is_dir():
                self._ended.wait(0.5)
                continue
            try:
                self._follow(projects)
            except (OSError, RuntimeError):  # as when the system has no watches left
                self.catch_up()
            self._ended.wait(_RETRY_SECONDS)

    def _follow(self, projects: Path) -> None:
        from watchfiles._rust_notify import RustNotify  # `watchfiles.watch` gives no moment between start and wait

        with RustNotify([str(projects)], False, False, 300, True, True) as watcher:
            self.catch_up()
            while projects.is_dir() and not self._ended.is_set():
                seconds = _RETRY_SECONDS if self._behind else RESCAN_SECONDS
                changes = watcher.watch(200, 100, seconds * 1000, self._ended)
                if isinstance(changes, set):
                    self._take(changes)
                elif changes == "timeout":
                    self.catch_up()

    def _take(self, changes: set[tuple[int, str]]) -> None:
        paths, added = {path for _, path in changes}, {path for kind, path in changes if kind == _ADDED}
        files = {path.replace(".meta.json", ".jsonl") for path in paths if path.endswith((".jsonl", ".meta.json"))}
        # A new folder may be filled before it is watched.
        files.update(str(file) for path in added - files for file in Path(path).glob("**/*.jsonl"))
        if files:
            self._attempt(lambda: self._importer.import_files(files))
