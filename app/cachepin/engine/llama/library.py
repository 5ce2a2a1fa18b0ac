"""Starts llama.cpp, and passes on its errors."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import llama_cpp
from llama_cpp._ggml import libggml

from cachepin.engine.setup.install import HOW
from cachepin.errors import CachepinError

api: Any = llama_cpp
"""The bindings. Their types describe ctypes too loosely to be checked."""
errors: list[str] = []
"""The first errors that llama.cpp has logged since this list was last cleared."""

_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR
_MOST_ERRORS = 8
"""The first error names the cause. Later ones only follow from it."""
_listeners: list[list[str]] = []
_AbortCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
_abort_callbacks: list[object] = []
"""ctypes frees a callback that Python no longer refers to."""


@api.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    for listener in _listeners:
        listener.append(text.decode(errors="replace"))
    if level != _ERROR_LEVEL:
        return
    message = text.decode(errors="replace").strip()
    print(message, file=sys.stderr)
    if len(errors) < _MOST_ERRORS:
        errors.append(message)


@contextmanager
def listening() -> Iterator[list[str]]:
    """Gives all that llama.cpp logs meanwhile."""
    _listeners.append([])
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def start() -> None:
    api.llama_log_set(_log, None)
    api.llama_backend_init()


def vision_api() -> Any:
    try:
        from llama_cpp import mtmd_cpp
    except (OSError, RuntimeError):
        raise CachepinError(f"This build of the engine has no vision. {HOW}") from None
    vision: Any = mtmd_cpp
    vision.mtmd_helper_log_set(_log, None)
    return vision


def call_before_abort(listener: Callable[[str], object]) -> None:
    """`listener` gets the message with which llama.cpp is about to abort the process."""

    def on_abort(text: bytes) -> None:
        message = text.decode(errors="replace")
        print(message, file=sys.stderr)  # as llama.cpp does when it has no callback
        listener(message)

    callback = _AbortCallback(on_abort)
    _abort_callbacks.append(callback)
    base_library().ggml_set_abort_callback(callback)


def describe_build() -> str:
    return f"{api.__version__} {api.llama_print_system_info().decode()}"


def base_library() -> ctypes.CDLL:
    """ggml's base library, for the functions that the bindings lack."""
    base: ctypes.CDLL = libggml
    # Windows does not look for a function in a library's dependencies.
    if not hasattr(base, "ggml_backend_dev_type"):
        base = api._ctypes_extensions.load_shared_library("ggml-base", api._ggml.libggml_base_path)
    return base
