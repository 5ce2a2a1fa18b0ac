"""The command line. `arguments` names every command; each lives in a module that is imported only when it runs."""

import gc
import importlib
import os
import sys
from typing import NoReturn

from cachepin.cli.helpers import run_if_helper, take_hidden_arguments, upgrade_service
from cachepin.errors import CachepinError

_LEAVE_THE_SERVICE_ALONE = ("serve", "statusline")
"""The modules of `serve` and `stop`, and of the status line, which must not wait."""


def main() -> NoReturn:
    take_hidden_arguments()
    run_if_helper()
    from cachepin.cli.arguments import build_parser
    from cachepin.config.paths import Home
    from cachepin.pricing.formatting import printable

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Windows would give a pipe its old code page, which has few letters.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="replace")
    arguments = build_parser().parse_args()
    module, function = arguments.handler.split(".")
    handler = getattr(importlib.import_module(f"cachepin.cli.{module}"), function)
    try:
        if module not in _LEAVE_THE_SERVICE_ALONE:
            upgrade_service(wait=True)
        code = handler(Home.find(), arguments)
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:  # as in `cachepin report | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except (CachepinError, OSError) as error:
        print(f"cachepin: {printable(_in_words(error))}", file=sys.stderr)
        code = 1
    gc.freeze()  # spares the exit a last search for cycles
    sys.exit(code)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.strerror}: {error.filename}"
    return str(error)
