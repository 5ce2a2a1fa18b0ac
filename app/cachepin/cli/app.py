"""`cachepin` alone, and `demo`."""

import os
import signal
import sys
from argparse import Namespace

from cachepin.config.paths import Home
from cachepin.errors import CachepinError


def start(home: Home, arguments: Namespace) -> int:
    return _show(home, demo=False)


def demo(home: Home, arguments: Namespace) -> int:
    from cachepin.operations.demo import demo_home

    with demo_home() as temporary:
        return _show(temporary, demo=True)


def _show(home: Home, *, demo: bool) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        from cachepin.cli.live_table import show_live_table

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return show_live_table(home, demo=demo)
    try:
        from cachepin.desktop.app import run_desktop
    except ImportError as error:
        raise CachepinError(f"Qt cannot be loaded: {error}. docs/install.md lists the libraries it needs.") from None
    return run_desktop(home, demo=demo)
