"""Brings transcripts into the ledger. A file counts as read only together with its calls, so a kill loses nothing."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from cachepin.ledger.batches import Batch, read_batch, read_in_helpers
from cachepin.ledger.derive import derive
from cachepin.ledger.writer import LedgerWriter
from cachepin.transcripts.folder import FileState, find_transcripts, state_of
from cachepin.transcripts.transcript import Transcript

Progress = Callable[[float], object]
"""Takes the share that is done."""
_BYTES_PER_TRANSACTION = 16 * 2**20
_CONVERSATIONS_PER_TRANSACTION = 50
_FEWEST_GROUPS_FOR_HELPERS = 6
_FOLLOWED_FILES = 32


class Importer:
    def __init__(self, writer: LedgerWriter, program: Sequence[str]) -> None:
        """`program` is the command that runs cachepin."""
        self._writer = writer
        self._program = program
        self._followed: OrderedDict[Path, Transcript] = OrderedDict()
        self.unreadable: dict[str, str] = {}

    def import_all(self, claude: Path, progress: Progress = lambda share: None) -> bool:
        """Whether anything was new."""
        found = find_transcripts(claude)
        with self._writer.transaction() as db:
            known = {row[0]: row[1:] for row in db.execute("SELECT path, size, modified FROM files")}
            gone = [(path,) for path in known if path not in found and path.startswith(str(claude))]
            db.executemany("DELETE FROM files WHERE path = ?", gone)
        self.unreadable = {}
        if not known.keys() >= set(map(str, self._followed)):  # as when a damaged ledger was replaced
            self._followed.clear()
        return self._import({path: state for path, state in found.items() if known.get(path) != state}, progress)

    def import_files(self, paths: Iterable[str]) -> bool:
        return self._import({path: state for path in paths if (state := state_of(path))}, None)

    def _import(self, files: Mapping[str, FileState], progress: Progress | None) -> bool:
        groups = _grouped(files)
        if progress and len(groups) >= _FEWEST_GROUPS_FOR_HELPERS:
            batches: Iterable[Batch] = read_in_helpers(groups, self._program)
        else:
            batches = (read_batch(paths, self._transcript) for paths in groups)
        try:
            for done, batch in enumerate(batches, 1):
                self._store(batch, files)
                if progress and len(groups) > 1:
                    progress(done / (len(groups) + 1))
        except BaseException:
            self._followed.clear()  # they are ahead of the ledger
            raise
        return self._derive() or bool(files)

    def _transcript(self, path: Path) -> Transcript:
        self._followed.setdefault(path, Transcript(path))
        self._followed.move_to_end(path)
        if len(self._followed) > _FOLLOWED_FILES:
            self._followed.popitem(last=False)
        return self._followed[path]

    def _store(self, batch: Batch, files: Mapping[str, FileState]) -> None:
        self.unreadable |= batch.unreadable
        with self._writer.transaction() as db:
            batch.rows.store(db)
            finished = ((path, *files[path], damaged) for path, damaged in batch.damaged.items())
            db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", finished)

    def _derive(self) -> bool:
        """In small steps, so that calls from the wire need not wait."""
        changed = False
        while True:
            with self._writer.transaction() as db:
                if not derive(db, most=_CONVERSATIONS_PER_TRANSACTION):
                    return changed
            changed = True


def _grouped(files: Mapping[str, FileState]) -> list[list[str]]:
    groups: list[list[str]] = []
    room = 0
    for path, state in sorted(files.items(), key=lambda item: item[1].modified):
        if room <= 0:
            groups.append([])
            room = _BYTES_PER_TRANSACTION
        groups[-1].append(path)
        room -= state.size
    return groups
