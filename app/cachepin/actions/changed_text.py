"""Finds the text that a rebuild changed: in the service's memory, or else in the transcripts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cachepin.analysis.excerpt import changed_text
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.ledger.reader import Source, read_ledger
from cachepin.transcripts.texts import agent_file, recorded_request

GONE = (
    "The text is not at hand. cachepin stores no prompts: it has recent ones in memory, and reads others "
    "from the transcripts of clients that record them."
)


def find_changed_text(home: Home, rebuild: int) -> str:
    with read_ledger(home, priced=False) as ledger:
        compared = ledger.compared(rebuild)
    if compared is None:
        return "No text is known to have changed here."
    if client := ServiceClient.find(home):
        with suppress(CachepinError):
            if text := client.excerpt(rebuild):
                return text
    location, *sources = compared
    old, new = map(_from_transcript, sources)
    return (old and new and changed_text(old.get, new.get, location)) or GONE


def _from_transcript(source: Source) -> dict[str, Any] | None:
    if source.transcript is None or source.message_id is None:
        return None
    return recorded_request(agent_file(Path(source.transcript), source.agent), source.message_id)
