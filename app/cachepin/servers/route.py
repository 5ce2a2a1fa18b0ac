"""A server as Claude Code is sent to it through us, and where each launch's credentials may go.

No server gets a credential that it would not have got without us. The one exception is a server that
the user named to us, which gets the launches that name no other.
"""

from enum import Enum, StrEnum, auto

import msgspec

from cachepin.errors import CachepinError
from cachepin.servers.addresses import ANTHROPIC_URL, is_same_url
from cachepin.servers.server import Server

ANTHROPICS_KEYS = "sk-ant-"
"""How each credential that Anthropic issues begins."""


class Place(StrEnum):
    """Where the route's URL was put, which says what it can override."""

    REPLACED = "replaced"
    """In place of another URL, so it overrides nothing that that one did not."""
    USER = "user"
    """Added to the user's settings, where it overrides the shell."""
    LOCAL = "local"
    """Added to a project's local settings, where it also overrides the project's and the user's."""
    COMMAND = "command"
    """Given to one command by `cachepin run`."""
    UNRECORDED = "unrecorded"
    """Made by release 0.1, whose routes do not say."""


class Credentials(Enum):
    ALL = auto()
    ALL_BUT_A_SUBSCRIPTION = auto()
    ALL_BUT_ANTHROPICS = auto()
    """Neither a subscription's login nor a key that Anthropic issued."""
    NONE = auto()


class Destination(msgspec.Struct, frozen=True):
    server: Server
    credentials: Credentials = Credentials.ALL


class Route(msgspec.Struct, frozen=True):
    server: Server
    place: Place
    instead_of: str | None = None
    """The URL that Claude Code was set to use when the route was made."""
    chosen: bool = False
    """The user named this server to us."""
    lost_its_paths: bool | msgspec.UnsetType = msgspec.UNSET
    """Undo has cut its URLs down to their hosts. Left unset, this is not part of the route's name."""

    def destination(self, wanted: str | None) -> Destination:
        """`wanted` is the URL that the launch would use without us, if it names one. Raises CachepinError."""
        if self.lost_its_paths:
            return self._as_without_us(wanted)
        if not wanted and self.chosen and not self.server.is_anthropic:
            return Destination(self.server, Credentials.ALL_BUT_ANTHROPICS)
        wanted = wanted or ANTHROPIC_URL
        if is_same_url(wanted, self.server.url):
            return Destination(self.server)
        if is_same_url(wanted, self.instead_of):
            return Destination(self.server, Credentials.NONE)
        other = Server.at(wanted)
        if self.server.is_local_model:  # its settings name a model and a window that the other server does not have
            raise CachepinError(
                f"This session was launched for {other.address}, but Claude Code is set to use the local model. "
                "Start it with `cachepin run -- claude`, or run `cachepin undo`."
            )
        return Destination(other)

    def _as_without_us(self, wanted: str | None) -> Destination:
        if not wanted and (self.chosen or self.place in (Place.REPLACED, Place.UNRECORDED)):
            raise CachepinError("`cachepin undo` has deleted the URL of this session's server. Restart it.")
        return Destination(Server.at(wanted or ANTHROPIC_URL))
