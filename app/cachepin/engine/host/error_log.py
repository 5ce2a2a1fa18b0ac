"""Keeps the last of one worker's errors, to tell the user why it failed. Never keeps prompt text.

Until a worker gets its first request it has seen no prompt, so all that it prints is kept. After that, any
line may quote one. No pattern could tell which, because prompts often contain error messages themselves.
So from then on we keep only the worker's own crash report, and our own words for a few known errors.
"""

import asyncio
import signal
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from cachepin.engine.protocol import Crash, EngineSettings

LARGEST_FILE = 2**16
"""In bytes. The oldest lines go first."""
_MOST_LINES = 100
_LONGEST_LINE = 400
_READ_BYTES = 2**16
_RECENT_SECONDS = 5
"""A known error from longer before the worker's end is not named as its cause."""

_OUT_OF_MEMORY = "it ran out of memory"
_GPU_FAILED = "the GPU or its driver failed"
_KNOWN_ERRORS = {
    "out of memory": _OUT_OF_MEMORY,
    "OutOfDeviceMemory": _OUT_OF_MEMORY,
    "std::bad_alloc": _OUT_OF_MEMORY,
    "failed to allocate": _OUT_OF_MEMORY,
    "CUDA error": _GPU_FAILED,
    "ROCm error": _GPU_FAILED,
    "DeviceLost": _GPU_FAILED,
    "failed to compute graph": "llama.cpp could not compute a batch",
    "failed to initialize batch": "llama.cpp refused a batch",
    "terminate called": "llama.cpp threw an exception",
    "panicked at": "the grammar library failed",
}
"""What a message may contain, and what we say instead. The most telling come first."""


class ErrorLog:
    def __init__(self, settings: EngineSettings) -> None:
        self._path = Path(settings.cache_folder).parent / "engine.log"
        self._model_name = settings.model_name
        self._keeps_text = True
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)
        self._lines_left_out = 0
        self._last_error: str | None = None
        self._known_errors_seen: dict[str, float] = {}
        """When each was last seen, by our words for it."""

    def expect_prompts(self) -> None:
        """Must be called before the worker is sent its first request."""
        if self._keeps_text:
            self._keeps_text = False
            self._last_error = None  # it loaded the model, so nothing so far was fatal

    async def follow(self, stderr: asyncio.StreamReader) -> None:
        """Reads until the worker ends. Not with `readline`, which would hold a line of any length."""
        unfinished = b""
        while True:
            chunk = await stderr.read(_READ_BYTES)
            if not chunk:
                break
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            unfinished = unfinished[:_LONGEST_LINE]
            for line in lines:
                self._add_printed_line(line)
        self._add_printed_line(unfinished)

    def add_crash(self, crash: Crash) -> None:
        self._last_error = crash.cause[:_LONGEST_LINE]
        for frame in crash.frames:
            self._lines.append(f"  at {frame}")

    def describe_crash(self, exit_code: int) -> str:
        """In whole sentences."""
        description = f"The local model's worker crashed ({_describe_exit(exit_code)})"
        known_error = self._recent_known_error()
        if known_error:
            description += f": {known_error}"
        if self._last_error:
            description += f". Its last error was: {self._last_error.rstrip('.')}"
        return f"{description}."

    def save(self, problem: str) -> None:
        """Adds this worker's errors to the file, with the problem that the user was told of."""
        lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self._model_name}", *self._lines]
        if self._lines_left_out:
            lines.append(f"Lines left out, because they might quote a prompt: {self._lines_left_out}")
        lines.append(problem)
        entry = "\n".join(lines) + "\n\n"

        with suppress(OSError):  # the user is told of the problem even if the disk is full
            self._path.touch(mode=0o600)
            content = self._path.read_bytes() + entry.encode(errors="replace")
            self._path.write_bytes(_last_whole_lines(content))

    def _add_printed_line(self, raw: bytes) -> None:
        line = raw[:_LONGEST_LINE].decode(errors="replace").rstrip()
        if not line:
            return
        for phrase, meaning in _KNOWN_ERRORS.items():
            if phrase in line:
                self._known_errors_seen[meaning] = time.monotonic()
        if self._keeps_text:
            self._lines.append(line)
            self._last_error = line.strip()
        else:
            self._lines_left_out += 1

    def _recent_known_error(self) -> str | None:
        for meaning in _KNOWN_ERRORS.values():
            seen = self._known_errors_seen.get(meaning)
            if seen is not None and time.monotonic() - seen < _RECENT_SECONDS:
                return meaning
        return None


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exit code {exit_code}"
    number = -exit_code
    if number == signal.SIGKILL:
        return "killed, perhaps for lack of memory"
    return signal.strsignal(number) or f"signal {number}"


def _last_whole_lines(content: bytes) -> bytes:
    if len(content) <= LARGEST_FILE:
        return content
    _cut_line, _, rest = content[-LARGEST_FILE:].partition(b"\n")
    return rest
