"""A route of release 0.1 does not say where it was put. That is worked out once, and saved."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from cachepin.claude_code.routing.routes_in_settings import holds_route, url_before_us
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.config.stores.routes import load_route, replace_route
from cachepin.servers.route import Place, Route


def load_migrated_route(home: Home, name: str) -> Route | None:
    route = load_route(home, name)
    if route is None or route.place is not Place.UNRECORDED:
        return route
    route = _with_its_place(home, name, route)
    with suppress(OSError):  # the next reader then does it again
        replace_route(home, name, route)
    return route


def _with_its_place(home: Home, name: str, route: Route) -> Route:
    record = load_record(home)
    files = [*Settings.read(None).files, *(SettingsFile.of_ours(Path(path)) for path in record.files)]
    holder = next((file for file in files if holds_route(file, name)), None)
    if holder is None:
        return replace(route, place=Place.COMMAND, chosen=True)
    before = url_before_us(home, record, holder)
    if before is not None:
        return replace(route, place=Place.REPLACED, instead_of=before, chosen=True)
    if holder.level is Level.USER:
        return replace(route, place=Place.USER, chosen=True)
    return replace(route, place=Place.LOCAL, instead_of=route.server.url)
