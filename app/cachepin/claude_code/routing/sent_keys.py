"""Which of Anthropic's own keys the user has sent to which other server. Only those follow a route there."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from cachepin.claude_code.routing.current import Routing
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.variables import CUSTOM_HEADERS, KEYS
from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.servers.addresses import tidy_url

VERSION = 1
_FILE = "sent-keys.json"
_ANTHROPICS_KEY = re.compile(r"sk-ant-(?!oat)[\w-]*")
"""A subscription's login is none: it never follows a route."""


class _File(msgspec.Struct):
    version: int
    digests: set[str]


class SentKeys:
    def __init__(self, home: Home) -> None:
        self._path = home.root / _FILE
        self._known: set[str] = set()

    def all_went_to(self, url: str, texts: Iterable[str]) -> bool:
        """Whether each of Anthropic's keys in these texts did."""
        digests = _digests(url, texts)
        if not digests <= self._known:
            self._load()
        return digests <= self._known

    def note(self, url: str, texts: Iterable[str]) -> None:
        """A note that cannot be saved only keeps a key back later."""
        digests = _digests(url, texts)
        if digests <= self._known:
            return
        saved = self._load()
        self._known |= digests
        if not digests <= saved:
            with suppress(OSError):
                save_json(self._path, _File(VERSION, saved | digests))

    def _load(self) -> set[str]:
        with suppress(CachepinError, OSError):
            stored = load_json(self._path, _File, version=VERSION)
            if stored is not None:
                self._known |= stored.digests
                return stored.digests
        return set()


def note_keys_in_use(home: Home, settings: Settings, routing: Routing) -> None:
    """A launch from here sends its keys to the URL that it names."""
    if routing.named is None or not routing.named.value or routing.is_anthropic:
        return
    environment = settings.environment()
    SentKeys(home).note(routing.named.value, [environment.get(name, "") for name in (*KEYS, CUSTOM_HEADERS)])


def _digests(url: str, texts: Iterable[str]) -> set[str]:
    keys = [key for text in texts for key in _ANTHROPICS_KEY.findall(text)]
    return {hashlib.sha256(f"{key} {tidy_url(url)}".encode(errors="replace")).hexdigest() for key in keys}
