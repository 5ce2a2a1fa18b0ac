"""What the settings would say without our routes."""

from collections.abc import Iterable
from dataclasses import replace

from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Found, Settings
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.saving import backup_path
from cachepin.claude_code.settings.undo_record import ChangedKey, UndoRecord
from cachepin.config.paths import Home
from cachepin.config.stores.routes import load_whole_route, parse_route_url
from cachepin.errors import CachepinError
from cachepin.servers.route import Route

URL_KEY = ("env", variables.BASE_URL)


def url_before_us(home: Home, record: UndoRecord, file: SettingsFile) -> str | None:
    """The URL that the file names, or named until we put a route there. None where it names none of its own."""
    url = file.env.get(variables.BASE_URL)
    route_url = parse_route_url(url)
    if route_url is None:
        return url
    if route_url.added or route_url.was is not None or file.level is Level.COMMAND_LINE:
        return route_url.was
    changed = record.files.get(str(file.path))
    noted = changed.noted(URL_KEY) if changed else None
    if noted is not None and url in noted.ours and parse_route_url(noted.value_before) is None:
        return noted.value_before
    return _before_an_unrecorded_route(file, load_whole_route(home, route_url.name))


def _before_an_unrecorded_route(file: SettingsFile, route: Route | None) -> str | None:
    """Release 0.1 made a backup of every file that it did not create. A switcher may have swapped `env` since."""
    backup = SettingsFile.read(file.level, backup_path(file.path))
    backed_up_url = backup.env.get(variables.BASE_URL)
    if backup.values and _keys_in(backup) == _keys_in(file) and parse_route_url(backed_up_url) is None:
        return backed_up_url
    if not _keys_in(file):
        return None
    if route is not None and not route.server.is_local_model:
        return route.server.url  # the one server that this file's key is known to have been going to
    raise CachepinError(
        f"{variables.BASE_URL} in {file.path} points at a cachepin whose files are gone, and the key beside it must "
        "not go to another server. Set it to your server's URL."
    )


def _keys_in(file: SettingsFile) -> list[object]:
    keys = [file.values.get("apiKeyHelper"), *(file.env.get(name) for name in variables.KEYS)]
    return [key for key in keys if key and key != variables.PLACEHOLDER_TOKEN]


def url_in_files(home: Home, record: UndoRecord, files: Iterable[SettingsFile]) -> Found | None:
    """The URL that these files would give Claude Code without us. An empty one beats the shell too."""
    for file in files:
        url = url_before_us(home, record, file)
        if url is not None:
            return Found(url, file)
    return None


def holds_route(file: SettingsFile, name: str) -> bool:
    route_url = parse_route_url(file.env.get(variables.BASE_URL))
    return route_url is not None and route_url.name == name


def variables_set_with_a_route(record: UndoRecord, file: SettingsFile) -> list[ChangedKey]:
    """Those that still have our value."""
    changed = record.files.get(str(file.path))
    if changed is None or changed.noted(URL_KEY) is None:
        return []
    candidates = [noted for noted in changed.keys if noted.is_variable and noted.name in variables.SET_WITH_A_ROUTE]
    return [noted for noted in candidates if file.env.get(noted.name) in noted.ours]


def taken_back(file: SettingsFile, keys: Iterable[ChangedKey]) -> SettingsFile:
    """The file as it would be with these variables restored."""
    env = file.env
    for noted in keys:
        del env[noted.name]
        if noted.value_before is not None:
            env[noted.name] = noted.value_before
    return replace(file, values={**file.values, "env": env})


def without_variables_set_with_a_route(record: UndoRecord, settings: Settings) -> Settings:
    files = (taken_back(file, variables_set_with_a_route(record, file)) for file in settings.files)
    return replace(settings, files=tuple(files))
