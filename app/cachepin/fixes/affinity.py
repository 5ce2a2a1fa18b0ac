from collections.abc import Mapping

from cachepin.fixes.fix import Fix

_HEADER = "x-session-id"


def name_the_session(headers: Mapping[str, str], session: str) -> dict[str, str]:
    """The session, and not its subagent, since a fork goes on from the main conversation's prefix."""
    return {} if _HEADER in headers else {_HEADER: session}


FIX = Fix(
    name="affinity",
    title="Name the session for a router",
    help="Adds X-Session-ID, by which a cluster's router keeps a session on the worker that has its cache.",
    default=False,
    add_headers=name_the_session,
)
