"""Finds the text that a rebuild changed: in the service's memory, or else in the transcripts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.diagnosis.excerpt import changed_text
from cachepin.errors import CachepinError
from cachepin.ledger.read.reader import Source, read_ledger
from cachepin.transcripts.recorded import recorded_request
from cachepin.transcripts.texts import agent_file

NOTHING_CHANGED = "No text is known to have changed here."
GONE = (
    "The text is not at hand. cachepin stores no prompts: it has recent ones in memory, and reads others "
    "from the transcripts of clients that record them."
)


def find_changed_text(home: Home, rebuild: int) -> str:
    with read_ledger(home, priced=False) as ledger:
        comparison = ledger.compared(rebuild)
    if comparison is None:
        return NOTHING_CHANGED
    remembered = _from_the_service(home, rebuild)
    if remembered:
        return remembered
    old = _from_transcript(comparison.earlier, comparison.location)
    new = _from_transcript(comparison.later, comparison.location)
    if old is None or new is None:
        return GONE
    return changed_text(old.get, new.get, comparison.location) or GONE


def _from_the_service(home: Home, rebuild: int) -> str | None:
    service = ServiceClient.find(home)
    with suppress(CachepinError):
        return service.excerpt(rebuild) if service else None
    return None


def _from_transcript(source: Source, location: str) -> dict[str, Any] | None:
    if source.transcript is None or source.message_id is None:
        return None
    return recorded_request(agent_file(Path(source.transcript), source.agent), source.message_id, location)
