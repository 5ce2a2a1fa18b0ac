"""Reads transcripts into rows that are ready for the ledger, here or in worker processes."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cachepin.errors import CachepinError
from cachepin.ledger.write.store import Observations
from cachepin.transcripts.transcript import Reading, Transcript

NameServers = Callable[[Reading, Path], None]
"""Adds what the settings say of a transcript's calls. A worker process has to be able to import it."""
_MOST_WORKERS = 3
"""More would only wait for the one process that writes the ledger."""
_BATCHES_AHEAD = 4
"""For each worker. It bounds the memory of batches that are read but not yet stored."""


class FileRow(msgspec.Struct):
    """A transcript in the ledger's `files`."""

    path: str
    size: int
    modified: int
    damaged: int = 0
    bookmark: bytes | None = None
    """Where the last reading stopped."""


@dataclass(frozen=True)
class Assignment:
    file: FileRow
    keep_bookmark: bool
    name_servers: NameServers | None


@dataclass
class Batch:
    observations: Observations = field(default_factory=Observations)
    finished: list[FileRow] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def read_batch(assignments: Sequence[Assignment]) -> Batch:
    batch = Batch()
    for assignment in assignments:
        try:
            batch.finished.append(_read_file(assignment, batch.observations))
        except FileNotFoundError:
            continue
        except OSError as error:
            batch.unreadable[assignment.file.path] = error.strerror or str(error)
    return batch


def _read_file(assignment: Assignment, observations: Observations) -> FileRow:
    file = assignment.file
    transcript = Transcript(Path(file.path), file.bookmark)
    for reading in transcript.read():
        if assignment.name_servers:
            assignment.name_servers(reading, transcript.path)
        observations.add_reading(reading)
    bookmark = transcript.bookmark() if assignment.keep_bookmark else None
    return FileRow(file.path, file.size, file.modified, transcript.damaged, bookmark)


def read_in_workers(groups: Sequence[Sequence[Assignment]]) -> Iterator[Batch]:
    """Uses other cores, and keeps a long import from slowing the proxy."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    count = min(os.cpu_count() or 1, _MOST_WORKERS)
    pending: deque[Future[Batch]] = deque()
    spawning = multiprocessing.get_context("spawn")  # a fork would copy the locks that other threads hold
    with _no_imports_from_the_directory():
        pool = ProcessPoolExecutor(count, spawning, initializer=_start_worker)
        try:
            for group in groups:
                pending.append(pool.submit(read_batch, group))
                if len(pending) >= count * _BATCHES_AHEAD:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor:
            raise CachepinError("A process that was reading transcripts ended early. Try again.") from None
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _no_imports_from_the_directory() -> Iterator[None]:
    """A worker starts in the user's project, whose own files must not stand in for Python's."""
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop("PYTHONSAFEPATH", None)


def _start_worker() -> None:
    gc.disable()  # rows hold no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """A pool's workers would wait for ever for one that was killed."""
    import multiprocessing

    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
