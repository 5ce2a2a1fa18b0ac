"""Prompts do not stay on our disk for good."""

import os
import time

import pytest

from cachepin.engine.cache.store import Store
from cachepin.operations.catch_up import catch_up
from cachepin.operations.undo import undo_fixes
from tests.support.client import write_settings


def store_of(home):
    return Store(home.engine_cache, "model", ram_budget=2**20, disk_budget=2**20)


def saved(store, *keys):
    for key in keys:
        store.put(key, b"", b"a prompt")
    store.persist(time.monotonic() + 60)


def kept(home):
    return sorted(path.stem for folder in (home.engine_cache, home.recordings) for path in folder.rglob("*.*"))


@pytest.mark.parametrize(("days", "left"), [(None, ["new", "recording", "unused", "used"]), (7, ["new", "used"])])
def test_what_was_not_used_goes_with_the_transcripts(home, days, left):
    write_settings({} if days is None else {"cleanupPeriodDays": days})
    saved(store_of(home), "used", "unused", "ancient")
    home.recordings.mkdir()
    (home.recordings / "recording.json").write_text("a prompt")
    for path in (*home.engine_cache.rglob("*.kv"), *home.recordings.iterdir()):
        then = time.time() - (31 if path.stem == "ancient" else 8) * 86400
        os.utime(path, (then, then))
    later = store_of(home)
    later.mark_used("used")
    saved(later, "new")
    catch_up(home)
    assert kept(home) == left


def test_undo_deletes_the_cache_and_a_loaded_model_does_not_write_it_again(home):
    store = store_of(home)
    saved(store, "first")
    assert kept(home) == ["first"]
    undo_fixes(home)
    saved(store, "second")
    assert kept(home) == []
