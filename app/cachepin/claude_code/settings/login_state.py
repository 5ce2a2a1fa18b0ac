"""What `.claude.json` holds: whether Claude Code has anything to sign in with, and its weakest variables."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Settings
from cachepin.errors import BAD_JSON

_LOGIN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"


class _State(msgspec.Struct, rename="camel"):
    """Of `.claude.json`. On macOS the login itself is in the keychain, but its account is noted here."""

    oauth_account: msgspec.Raw = msgspec.Raw()
    primary_api_key: msgspec.Raw = msgspec.Raw()
    env: dict[str, object] | None = None


def has_a_credential(settings: Settings) -> bool:
    found = map(settings.variable, (*variables.KEYS, _LOGIN_VARIABLE))
    if any(key and key.value for key in found) or settings.setting("apiKeyHelper"):
        return True
    if (settings.folder / ".credentials.json").exists():
        return True
    state = _read_state(settings.folder, Path.home())
    return any(bytes(value) not in (b"", b"null") for value in (state.oauth_account, state.primary_api_key))


def variables_in_its_state(folder: Path, users_home: Path) -> dict[str, str]:
    """They beat the shell's, whichever settings a launch reads."""
    return {name: str(value) for name, value in (_read_state(folder, users_home).env or {}).items()}


def _read_state(folder: Path, users_home: Path) -> _State:
    folders = [folder, users_home] if folder == users_home / ".claude" else [folder]
    for candidate in folders:
        with suppress(OSError, *BAD_JSON):
            return msgspec.json.decode((candidate / ".claude.json").read_bytes(), type=_State)
    return _State()
