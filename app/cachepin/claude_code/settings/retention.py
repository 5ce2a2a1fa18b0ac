"""Prompt text stays on our disk no longer than Claude Code keeps its own transcripts."""

import shutil
import time
from contextlib import suppress

from cachepin.claude_code.settings.combined import Settings
from cachepin.config.paths import Home

_DEFAULT_DAYS = 30
_DAY_SECONDS = 86400


def days_to_keep() -> float:
    for file in Settings.read(None).files:
        days = file.values.get("cleanupPeriodDays")
        if isinstance(days, int | float) and not isinstance(days, bool) and days >= 0:
            return float(min(days, 10**6))
    return _DEFAULT_DAYS


def delete_old_prompt_text(home: Home) -> None:
    """A file's time is that of its last use."""
    paths = [*home.engine_cache.glob("*/*"), *home.recordings.glob("*")]
    if not paths:
        return
    oldest = time.time() - days_to_keep() * _DAY_SECONDS
    for path in paths:
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()


def delete_engine_cache(home: Home) -> None:
    """A model that is loaded notices, and saves nothing more."""
    shutil.rmtree(home.engine_cache, ignore_errors=True)
