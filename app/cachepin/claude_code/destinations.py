"""Where one request on one of our routes may go."""

from cachepin.claude_code.launches import Launch
from cachepin.claude_code.routes_in_settings import holds_route, url_in_files, with_its_place
from cachepin.claude_code.settings import Settings
from cachepin.claude_code.settings_file import Level, SettingsFile
from cachepin.claude_code.undo_record import load_record
from cachepin.claude_code.variables import BASE_URL, KEYS
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.servers.addresses import is_same_url
from cachepin.servers.route import Credentials, Destination, Place, Route
from cachepin.servers.server import Server

_CHANGED = "The server in Claude Code's settings has changed under this session. Restart it."
_ANTHROPICS_KEYS = "sk-ant-"


def find_destination(
    home: Home, name: str, route: Route, settings: Settings, launch: Launch | None, keys: list[str]
) -> Destination:
    """`settings` are the launch's, where it is known, and `keys` the request's. Raises CachepinError."""
    if route.place is Place.REPLACED:
        return route.destination(route.instead_of)
    record = load_record(home)
    route = with_its_place(home, record, name, route, settings.files)
    if route.place is Place.REPLACED or (launch is None and route.place is Place.COMMAND):
        return route.destination(route.instead_of)
    if launch is None:
        raise CachepinError(
            "cachepin cannot tell which server this session was launched for, so it sends its key nowhere. "
            "Start it with `cachepin run -- claude`, or run `cachepin undo`."
        )
    found = url_in_files(home, record, _overridden_files(name, route, settings))
    destination = route.destination(found.value if found else launch.shell.get(BASE_URL))
    # The client takes up a new key some time after we see its new URL, so there is no safe moment to move it.
    if not is_same_url(launch.servers.setdefault(name, destination.server.url), destination.server.url):
        raise CachepinError(_CHANGED)
    if destination.credentials is not Credentials.NONE and not destination.server.is_local_model:
        _clear_keys(launch, settings, keys, destination.server)
    return destination


def _clear_keys(launch: Launch, settings: Settings, keys: list[str], server: Server) -> None:
    new_keys = [key for key in keys if (hash(key), server.url) not in launch.cleared]
    if server.is_anthropic:
        new_keys = [key for key in new_keys if not key.startswith(_ANTHROPICS_KEYS)]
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
    if route.place is Place.COMMAND:
        return files
    if route.place is Place.USER:
        return []
    for index, file in enumerate(files):
        if holds_route(file, name):
            return files[index + 1 :]
    return [file for file in files if file.level in (Level.PROJECT, Level.USER)]
