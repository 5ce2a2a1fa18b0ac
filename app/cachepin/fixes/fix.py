"""What a fix is, and what it works on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from cachepin.messages.body import RequestBody
from cachepin.messages.json_spans import Splice


@dataclass(frozen=True)
class Fix:
    """A switch with its words. Only `edit_betas` also applies where Claude answers."""

    name: str
    title: str
    help: str
    default: bool
    edit_body: Callable[[RequestBody], Iterable[Splice]] | None = None
    edit_betas: Callable[[str], str] | None = None
    add_headers: Callable[[Mapping[str, str], str], dict[str, str]] | None = None
    """From the request's headers and its session."""
    reword_error: Callable[[str], str | None] | None = None
    keeps_alive: bool = False
    built_into_the_local_model: bool = False
