"""What a fix is, and what it works on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice


@dataclass(frozen=True)
class Fix:
    """A switch with its words. It edits either the beta header, or a body that does not go to Claude."""

    name: str
    title: str
    help: str
    default: bool
    edit_body: Callable[[RequestBody], Iterable[Splice]] | None = None
    edit_betas: Callable[[str], str] | None = None
    built_into_the_local_model: bool = False
