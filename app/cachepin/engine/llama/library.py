"""Starts llama.cpp, and collects the errors that it logs."""

from typing import Any

import llama_cpp

api: Any = llama_cpp
"""The bindings. Their types describe ctypes too loosely to be checked."""
errors: list[str] = []
"""The first errors that llama.cpp has logged since this list was last cleared."""

_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR
_MOST_ERRORS = 8
"""The first error names the cause. Later ones only follow from it."""


@api.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL and len(errors) < _MOST_ERRORS:
        errors.append(text.decode(errors="replace").strip())


def start() -> None:
    api.llama_log_set(_log, None)
    api.llama_backend_init()


def describe_build() -> str:
    return f"{api.__version__} {api.llama_print_system_info().decode()}"
