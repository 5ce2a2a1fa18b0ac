"""Where one request on one of our routes may go."""

from collections.abc import Sequence

import msgspec

from cachepin.claude_code.routing.launches import Launch
from cachepin.claude_code.routing.routes_in_settings import holds_route, url_in_files
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.undo_record import UndoRecord, load_record
from cachepin.claude_code.settings.variables import BASE_URL, KEEP_FLAGS_VISIBLE, KEYS
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.servers.addresses import is_same_url
from cachepin.servers.route import ANTHROPICS_KEYS, Credentials, Destination, Place, Route
from cachepin.servers.server import Server

_CHANGED = "The server in Claude Code's settings has changed under this session. Restart it."
_UNKNOWN = "cachepin cannot tell which server this session was launched for, so it sends its key nowhere."
_USE_RUN = "Start it with `cachepin run -- claude`, or run `cachepin undo`."
_UNKNOWN_SHELL = f"{_UNKNOWN} The system does not show which {BASE_URL} it was given. {_USE_RUN}"
_UNKNOWN_SOURCES = (
    f"{_UNKNOWN} Your settings name different servers, and its command line does not show which of them it reads. "
    f"Give --setting-sources only once. An older Claude Code hides its flags unless {KEEP_FLAGS_VISIBLE}=1 is set. "
    f"{_USE_RUN}"
)


def find_destination(
    home: Home, name: str, route: Route, possible: list[Settings], launch: Launch | None, keys: list[str]
) -> Destination:
    """`possible` are the settings that the launch may read, and `keys` the request's. Raises CachepinError."""
    if route.place is Place.REPLACED or (launch is None and route.place is Place.COMMAND):
        return route.destination(route.instead_of)
    if launch is None:
        raise CachepinError(f"{_UNKNOWN} {_USE_RUN}")
    record = load_record(home)
    if launch.reads_settings:
        possible = _that_fit(name, launch, possible, keys)
        wanted = [_wanted_url(home, record, launch, _overridden_files(name, route, one), one, keys) for one in possible]
    else:
        wanted = [_wanted_url(home, record, launch, [], possible[0], keys)]
        if route.place is Place.COMMAND:  # the user asked `cachepin run` to send this program there
            route = msgspec.structs.replace(route, chosen=True)
    destination = route.destination(_the_only(wanted))
    # The client takes up a new key some time after we see its new URL, so there is no safe moment to move it.
    if not is_same_url(launch.servers.setdefault(name, destination.server.url), destination.server.url):
        raise CachepinError(_CHANGED)
    if destination.credentials is not Credentials.NONE and not destination.server.is_local_model:
        _clear_keys(launch, possible[0], keys, destination.server)
    return destination


def _that_fit(name: str, launch: Launch, possible: list[Settings], keys: list[str]) -> list[Settings]:
    """Those under which this request would have come to this route, with these keys."""
    leading_here = [settings for settings in possible if _lead_to(name, launch, settings)]
    return _that_give(keys, launch, leading_here or possible)


def _lead_to(name: str, launch: Launch, settings: Settings) -> bool:
    strongest = next((file for file in settings.files if BASE_URL in file.env), None)
    return holds_route(strongest, name) if strongest else launch.has_a_route_in_its_environment


def _that_give(keys: list[str], launch: Launch, possible: list[Settings]) -> list[Settings]:
    """A key that only the settings hold shows that its file was read."""
    unexplained = {key for key in keys if hash(key) not in launch.key_hashes}
    in_files = unexplained & {key for settings in possible for key in _keys_in_force(settings)}
    return [settings for settings in possible if in_files <= _keys_in_force(settings)] or possible


def _keys_in_force(settings: Settings) -> set[str]:
    return {found.value for found in map(settings.variable, KEYS) if found}


def _wanted_url(
    home: Home, record: UndoRecord, launch: Launch, files: Sequence[SettingsFile], settings: Settings, keys: list[str]
) -> str | None:
    """The one that the launch would use without us: that of these files, or else its shell's."""
    found = url_in_files(home, record, files)
    if found is not None:
        return str(found.value)
    outer = launch.started_by
    if outer is not None:
        possible = _that_give(keys, outer, outer.possible_settings())
        return _the_only([_wanted_url(home, record, outer, one.files, one, keys) for one in possible])
    if not launch.knows_its_shell or _has_a_key_of_unknown_origin(launch, settings, keys):
        raise CachepinError(_UNKNOWN_SHELL)
    return launch.shell.get(BASE_URL)


def _has_a_key_of_unknown_origin(launch: Launch, settings: Settings, keys: list[str]) -> bool:
    """Whoever gave that key to this process alone may have given it a URL too."""
    if launch.shells_key_hashes is None:
        return False
    given_to_it_alone = launch.key_hashes - launch.shells_key_hashes
    return any(hash(key) in given_to_it_alone and key not in _keys_in_force(settings) for key in keys)


def _the_only(urls: list[str | None]) -> str | None:
    first, *others = urls
    if any(bool(url) != bool(first) or (url and not is_same_url(url, first)) for url in others):
        raise CachepinError(_UNKNOWN_SOURCES)
    return first


def _clear_keys(launch: Launch, settings: Settings, keys: list[str], server: Server) -> None:
    new_keys = [key for key in keys if (hash(key), server.url) not in launch.cleared]
    if server.is_anthropic:
        new_keys = [key for key in new_keys if not key.startswith(ANTHROPICS_KEYS)]
    if _may_hold_a_removed_key(launch, settings, new_keys):
        raise CachepinError(_CHANGED)
    launch.cleared.update((hash(key), server.url) for key in new_keys)


def _may_hold_a_removed_key(launch: Launch, settings: Settings, keys: list[str]) -> bool:
    """A session keeps a URL and a key that a switcher removes. Our route has since hidden that URL, but not the key."""
    if not launch.is_claude_code or settings.setting("apiKeyHelper"):
        return False
    in_the_settings = {file.env.get(name) for file in settings.files for name in KEYS}
    if all(key in in_the_settings or hash(key) in launch.key_hashes for key in keys):
        return False
    present = [file.path for file in settings.files if file.path.exists()]
    return any(path.stat().st_mtime > launch.process.create_time() for path in present)


def _overridden_files(name: str, route: Route, settings: Settings) -> list[SettingsFile]:
    """Those whose URL the route hides. Had the client read one in a stronger file, it would not be asking us."""
    files = list(settings.files)
    for index, file in enumerate(files):
        if holds_route(file, name):
            return files[index + 1 :]
    # Undo or a switcher has removed the route, and the session keeps it.
    if route.place is Place.COMMAND:
        return files
    if route.place is Place.USER:
        return []
    return [file for file in files if file.level in (Level.PROJECT, Level.USER)]
