"""Who made a request, as its headers and metadata tell."""

import re
from collections.abc import Mapping

import msgspec
import xxhash

from cachepin.messages.body import RequestBody

MAIN = "main"
AUXILIARY = "auxiliary"
"""The class of a request that is no turn of its conversation."""
COMPACTION = "compaction"
"""The class of the request for a summary."""
_SESSION_IN_USER_ID = re.compile(r'(?:"session_id"\s*:\s*"|_session_)([\w-]+)')
_ACCOUNT_IN_USER_ID = re.compile(r'(?:"account_uuid"\s*:\s*"|_account_)([A-Za-z\d-]+)')
_CLIENT_VERSION = re.compile(r"claude-cli/(\d+\.\d+\.\d+)")
_LONGEST_NAME = 200


class Caller(msgspec.Struct, frozen=True):
    session: str | None
    agent: str | None
    parent: str | None
    agent_type: str | None
    request_class: str | None
    client: str | None


def identify(headers: Mapping[str, str], body: RequestBody | None) -> Caller:
    def hint(name: str) -> str | None:
        return headers.get(f"x-claude-code-{name}", "")[:_LONGEST_NAME] or None

    version = _CLIENT_VERSION.search(headers.get("user-agent", ""))
    return Caller(
        session=hint("session-id") or _in_user_id(_SESSION_IN_USER_ID, body),
        agent=hint("agent-id"),
        parent=hint("parent-agent-id"),
        agent_type=hint("agent-type"),
        request_class=hint("request-class"),
        client=version[1] if version else None,
    )


def account_of(body: RequestBody | None) -> str | None:
    """Enough to tell one person's accounts apart, and too little to name one."""
    account = _in_user_id(_ACCOUNT_IN_USER_ID, body)
    return account and xxhash.xxh32_hexdigest(account.encode())


def _in_user_id(pattern: re.Pattern[str], body: RequestBody | None) -> str | None:
    metadata = body.get("metadata") if body else None
    if not isinstance(metadata, dict):
        return None
    match = pattern.search(str(metadata.get("user_id")))
    return match[1][:_LONGEST_NAME] if match else None
