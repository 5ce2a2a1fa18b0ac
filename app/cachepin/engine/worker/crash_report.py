"""Tells the service why the worker is about to die, once it has loaded the model.

From then on it sees prompts, and any exception or abort may quote a prompt in its message. So a report
holds only what is written in source code: an exception's type, files, lines, functions and assertions.
"""

import os
import re
import sys
import threading
import traceback
from pathlib import Path
from types import TracebackType

from cachepin.engine.llama import library
from cachepin.engine.protocol import Crash, WorkerAnswer
from cachepin.engine.worker.pipe import Pipe

_MOST_FRAMES = 30
# llama.cpp begins each such message with its place. An assertion's text is source code as well.
_ABORT = re.compile(r"(?P<file>.*?):(?P<line>\d+): (?P<assertion>GGML_ASSERT\(.*\) failed$)?")


def report_crashes(pipe: Pipe) -> None:
    def on_exception(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
        pipe.send(WorkerAnswer(crash=_describe_exception(kind, error, trace)))
        os._exit(1)  # with either of its threads dead, the worker would leave requests waiting for ever

    def on_exception_in_thread(failure: threading.ExceptHookArgs) -> None:
        on_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)

    def on_abort(message: str) -> None:
        pipe.send(WorkerAnswer(crash=_describe_abort(message)))

    sys.excepthook = on_exception
    threading.excepthook = on_exception_in_thread
    library.call_before_abort(on_abort)


def _describe_exception(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> Crash:
    frames = []
    for frame in traceback.extract_tb(trace, limit=-_MOST_FRAMES):
        frames.append(f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}")

    cause = kind.__name__
    if isinstance(error, OSError) and isinstance(error.errno, int):
        cause += f" ({os.strerror(error.errno)})"
    if frames:
        cause += f" at {frames[-1]}"
    return Crash(cause, frames)


def _describe_abort(message: str) -> Crash:
    cause = "llama.cpp aborted"
    abort = _ABORT.match(message)
    if abort:
        cause += f" at {Path(abort['file']).name}:{abort['line']}"
        if abort["assertion"]:
            cause += f": {abort['assertion']}"
    return Crash(cause)
