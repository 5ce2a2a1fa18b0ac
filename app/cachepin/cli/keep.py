"""`keep`."""

from argparse import Namespace

from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.config.stores.lean import keep_whole
from cachepin.errors import CachepinError
from cachepin.savings.lean import DEFERRABLE


def keep(home: Home, arguments: Namespace) -> None:
    names = [_as_spelled_by_the_client(typed) for typed in arguments.names]
    keep_whole(home, set(names))
    say(f"From the next new session on, Claude Code always sends the whole of {', '.join(names)}.")


def _as_spelled_by_the_client(typed: str) -> str:
    wanted = typed.strip(" ,./").lower()
    for item in DEFERRABLE:
        if item.name.lower() == wanted:
            return item.name
    names = ", ".join(item.name for item in DEFERRABLE)
    raise CachepinError(f"cachepin never shortens {typed!r}. It shortens only {names}.")
