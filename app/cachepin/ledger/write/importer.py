"""Brings transcripts into the ledger. A file counts as read only together with its calls, so a kill loses nothing."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from cachepin.ledger.columns import insert_into, values_of
from cachepin.ledger.derive.stale_conversations import derive_all, derive_sessions
from cachepin.ledger.write.batches import Assignment, Batch, FileRow, NameServers, read_batch, read_in_workers
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.transcripts.folder import FileState, find_transcripts, state_of

Progress = Callable[[float], object]
"""Takes the share that is done."""
_BYTES_PER_TRANSACTION = 16 * 2**20
_FEWEST_GROUPS_FOR_WORKERS = 6
"""With fewer, starting the workers takes longer than they save."""
_LIVE_SECONDS = 86400
"""A file that was written this recently may well grow, so its bookmark is kept."""
_STORE_FILE = insert_into("files", FileRow).replace("INSERT", "INSERT OR REPLACE")


class Importer:
    def __init__(self, writer: LedgerWriter, name_servers: NameServers | None = None) -> None:
        self._writer = writer
        self._name_servers = name_servers
        self._unreadable: dict[str, str] = {}

    @property
    def warning(self) -> str | None:
        if not self._unreadable:
            return None
        path = min(self._unreadable)
        warning = f"{path} cannot be read, and is not counted: {self._unreadable[path]}."
        if len(self._unreadable) > 1:
            warning += f" The same goes for {len(self._unreadable) - 1:,} more."
        return warning

    def import_all(self, folders: Sequence[Path], progress: Progress = lambda share: None) -> bool:
        """Whether anything was new."""
        found: dict[str, FileState] = {}
        self._unreadable = {}
        for search in map(find_transcripts, folders):
            found |= search.found
            self._unreadable |= search.unreadable
        inside = tuple(f"{folder}{os.sep}" for folder in folders)
        with self._writer.transaction() as db:
            rows = db.execute("SELECT path, size, modified FROM files")
            known = {path: FileState(size, modified) for path, size, modified in rows}
            gone = [(path,) for path in known if path.startswith(inside) and path not in found]
            db.executemany("DELETE FROM files WHERE path = ?", gone)
            long_ago = (time.time() - _LIVE_SECONDS) * 1e9
            db.execute("UPDATE files SET bookmark = NULL WHERE modified < ? AND bookmark NOT NULL", (long_ago,))
        changed = {path: state for path, state in found.items() if known.get(path) != state}
        self._import(changed, progress)
        return derive_all(self._writer.transaction) or bool(changed)

    def import_files(self, paths: Iterable[str]) -> bool:
        """Derives only what these files changed, and leaves any backlog to `import_all`."""
        states = {path: state_of(path) for path in paths}
        files = {path: state for path, state in states.items() if state is not None}
        if sessions := self._import(files, None):
            with self._writer.transaction() as db:
                derive_sessions(db, sessions)
        return bool(files)

    def _import(self, files: Mapping[str, FileState], progress: Progress | None) -> set[str]:
        """Gives the sessions that it met."""
        groups = _grouped(self._assignments(files, followed=progress is None))
        use_workers = progress is not None and len(groups) >= _FEWEST_GROUPS_FOR_WORKERS
        batches: Iterable[Batch] = read_in_workers(groups) if use_workers else map(read_batch, groups)
        sessions: set[str] = set()
        for done, batch in enumerate(batches, 1):
            self._unreadable |= batch.unreadable
            its_sessions = dict.fromkeys(facts.session for facts in batch.observations.sessions)
            with self._writer.transaction() as db:
                batch.observations.store(db)
                db.executemany(_STORE_FILE, map(values_of, batch.finished))
                # So their figures show at once. Causes that later batches change are derived again once, at the end.
                derive_sessions(db, [session for session in its_sessions if session not in sessions])
            sessions.update(its_sessions)
            if progress and len(groups) > 1:
                progress(done / (len(groups) + 1))
        return sessions

    def _assignments(self, files: Mapping[str, FileState], *, followed: bool) -> list[Assignment]:
        assignments = []
        with self._writer.transaction() as db:
            for path, state in files.items():
                (bookmark,) = db.execute("SELECT max(bookmark) FROM files WHERE path = ?", (path,)).fetchone()
                is_live = followed or time.time() - state.modified / 1e9 < _LIVE_SECONDS
                file = FileRow(path, state.size, state.modified, 0, bookmark)
                assignments.append(Assignment(file, is_live, self._name_servers))
        return assignments


def _grouped(assignments: list[Assignment]) -> list[list[Assignment]]:
    """The newest first, so that the latest days can be shown while the rest loads."""
    groups: list[list[Assignment]] = []
    room = 0
    for assignment in sorted(assignments, key=lambda assignment: assignment.file.modified, reverse=True):
        if room <= 0:
            groups.append([])
            room = _BYTES_PER_TRANSACTION
        groups[-1].append(assignment)
        room -= assignment.file.size
    return groups
