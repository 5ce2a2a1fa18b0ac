"""Deletes the prompt text that the user has let us store."""

import shutil
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient


def clear_prompt_text(home: Home) -> list[Path]:
    """Empties the only two places on our disk that can hold it."""
    service = ServiceClient.find(home)
    if service:
        service.engine("unload")  # or it would write its cache again later
    folders = [folder for folder in (home.recordings, home.engine_cache) if folder.exists()]
    for folder in folders:
        shutil.rmtree(folder)
    return folders
