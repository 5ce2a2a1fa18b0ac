"""What a fix is, and what it works on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice
from cachepin.messages.upstream import Kind


@dataclass(frozen=True)
class Fix:
    """A switch with its words. It edits either the body or the beta header."""

    name: str
    title: str
    help: str
    default: bool
    kinds: tuple[Kind, ...]
    edit_body: Callable[[RequestBody], Iterable[Splice]] | None = None
    edit_betas: Callable[[str], str] | None = None
