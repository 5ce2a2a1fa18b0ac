"""The secret with which exports key their hashes. It never leaves this machine."""

import secrets
from contextlib import suppress

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home

VERSION = 1


class _File(msgspec.Struct):
    version: int
    key: bytes


def export_key(home: Home) -> bytes:
    """It is kept, so that the hashes of two exports can be compared."""
    stored = load_json(home.export_key, _File, version=VERSION)
    if stored is None:
        stored = _File(VERSION, secrets.token_bytes(32))
        with suppress(OSError):  # a full disk is a good moment to export
            save_json(home.export_key, stored)
    return stored.key
