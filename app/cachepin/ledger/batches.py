"""Reads transcripts into rows that are ready for the ledger, here or in helper processes."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cachepin.errors import CachepinError
from cachepin.ledger.store import TranscriptRows
from cachepin.transcripts.transcript import Transcript

HELPER_FLAG = "--read-transcripts"
_MOST_HELPERS = 3


@dataclass
class Batch:
    rows: TranscriptRows = field(default_factory=TranscriptRows)
    damaged: dict[str, int] = field(default_factory=dict)
    """For each file that was read to its end."""
    unreadable: dict[str, str] = field(default_factory=dict)


def read_batch(paths: Sequence[str], open_transcript: Callable[[Path], Transcript] = Transcript) -> Batch:
    batch = Batch()
    for path in paths:
        transcript = open_transcript(Path(path))
        try:
            for reading in transcript.read():
                batch.rows.add(list(reading.calls.values()), reading.sessions.values(), reading.agents)
            batch.damaged[path] = transcript.damaged
        except FileNotFoundError:
            continue
        except OSError as error:
            batch.unreadable[path] = error.strerror or str(error)
    return batch


def read_in_helpers(groups: Sequence[Sequence[str]], program: Sequence[str]) -> Iterator[Batch]:
    """Uses other cores, and keeps a long import from slowing the proxy. A helper ends when its pipe does."""
    count = min(os.cpu_count() or 1, _MOST_HELPERS)
    with ExitStack() as stack:
        pipe, flags = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
        helpers = [
            stack.enter_context(subprocess.Popen([*program, HELPER_FLAG], stdin=pipe, stdout=pipe, creationflags=flags))
            for _ in range(count)
        ]
        for index, helper in enumerate(helpers):
            assert helper.stdin
            with helper.stdin:
                pickle.dump(groups[index::count], helper.stdin)
        for index in range(len(groups)):
            output = helpers[index % count].stdout
            assert output
            try:
                yield pickle.load(output)
            except (EOFError, pickle.UnpicklingError):
                raise CachepinError("A process that was reading transcripts ended early. Try again.") from None


def run_helper() -> None:
    gc.disable()  # rows hold no cycles
    with suppress(BrokenPipeError, EOFError, KeyboardInterrupt):
        for paths in pickle.load(sys.stdin.buffer):
            sys.stdout.buffer.write(pickle.dumps(read_batch(paths)))
            sys.stdout.buffer.flush()
    os._exit(0)
