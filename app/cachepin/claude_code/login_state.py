"""Whether Claude Code has anything to sign in with."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.claude_code import variables
from cachepin.claude_code.settings import Settings
from cachepin.errors import BAD_JSON

_LOGIN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"


class _State(msgspec.Struct, rename="camel"):
    """Of `.claude.json`. On macOS the login itself is in the keychain, but its account is noted here."""

    oauth_account: msgspec.Raw = msgspec.Raw()
    primary_api_key: msgspec.Raw = msgspec.Raw()


def has_a_credential(settings: Settings) -> bool:
    found = map(settings.variable, (*variables.KEYS, _LOGIN_VARIABLE))
    if any(key and key.value for key in found) or settings.setting("apiKeyHelper"):
        return True
    if (settings.folder / ".credentials.json").exists():
        return True
    is_the_default_folder = settings.folder == Path.home() / ".claude"
    folders = [settings.folder, Path.home()] if is_the_default_folder else [settings.folder]
    return any(_names_an_account(folder / ".claude.json") for folder in folders)


def _names_an_account(path: Path) -> bool:
    with suppress(OSError, *BAD_JSON):
        state = msgspec.json.decode(path.read_bytes(), type=_State)
        return any(bytes(value) not in (b"", b"null") for value in (state.oauth_account, state.primary_api_key))
    return False
