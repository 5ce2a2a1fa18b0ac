"""Which project each session belongs to. A repository is one project, wherever it is checked out."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from cachepin.config.origins import origin_of
from cachepin.config.repositories import outside_its_worktree, repository_of
from cachepin.errors import CachepinError
from cachepin.ledger.columns import select
from cachepin.messages.exchange import SessionFacts
from cachepin.usage.groups import folder_name

_PLACES = """SELECT project, repository, origin, max(transcript NOT NULL) AS is_ours FROM sessions
    WHERE project != '' GROUP BY project, repository, origin ORDER BY is_ours DESC, ifnull(repository, project)"""


class _Place(msgspec.Struct, gc=False):
    project: str
    repository: str | None
    origin: str | None
    is_ours: int


def _folder_of(place: _Place | SessionFacts) -> str:
    return place.repository or outside_its_worktree(place.project or "")


def _later_origins(places: list[_Place]) -> dict[str, str]:
    """A repository gets a URL once it is published, and another when it moves. Its folder shows that it is the same."""
    by_folder = defaultdict(list)
    for place in places:
        by_folder[_folder_of(place)].append(place)
    later = {}
    for same_folder in by_folder.values():
        urls = {place.origin: place.is_ours for place in same_folder if place.origin and "/" in place.origin}
        url = max(urls, key=lambda one: (urls[one], one), default=None)
        for place in same_folder:
            was_unpublished = place.origin not in urls and len(urls) == 1
            if url and place.origin and (place.is_ours or was_unpublished):
                later[place.origin] = url
    return later


class Projects:
    """A project's key is one of its folders, and one of this machine's if there is any."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._places = list(select(db, _Place, _PLACES))
        self._later_origins = _later_origins(self._places)
        self._origins: dict[str, set[str]] = defaultdict(set)
        """By folder. Containers put different repositories at the same path."""
        for place in self._places:
            if place.origin:
                self._origins[_folder_of(place)].add(self._identity_of(place))

        folders: dict[str, str] = {}
        for place in self._places:
            folders.setdefault(self._identity_of(place), _folder_of(place))
        sharing = Counter(folders.values())
        self._keys = {identity: folder if sharing[folder] == 1 else identity for identity, folder in folders.items()}

    @property
    def keys(self) -> list[str]:
        return list(self._keys.values())

    def key_of(self, place: _Place | SessionFacts) -> str | None:
        return self._keys.get(self._identity_of(place))

    def _identity_of(self, place: _Place | SessionFacts) -> str:
        """A folder that had been deleted when its session was read may be known from other sessions."""
        if place.origin:
            return self._later_origins.get(place.origin, place.origin)
        folder = _folder_of(place)
        origins = self._origins.get(folder, set())
        return min(origins) if len(origins) == 1 else folder

    def sessions_of(self, names: Iterable[str]) -> set[str]:
        """Raises CachepinError."""
        keys = {self._find(name) for name in names}
        sessions = select(self._db, SessionFacts, "SELECT * FROM sessions")
        return {facts.session for facts in sessions if self.key_of(facts) in keys}

    def _find(self, name: str) -> str:
        if name in self._keys.values():
            return name
        found = self._at(name) or self._called(name) or self._around(name)
        if not found:
            raise CachepinError(f"There is no project {name}. `cachepin report --by project` lists them.")
        if len(found) > 1:
            raise CachepinError(
                f"Several projects are called {name}. Name one by its path: {', '.join(sorted(found))}."
            )
        return found.pop()

    def _keys_of(self, places: Iterable[_Place]) -> set[str]:
        return {self._keys[self._identity_of(place)] for place in places}

    def _at(self, path: str) -> set[str]:
        path = path.rstrip("/\\") or path
        return self._keys_of(one for one in self._places if path in (one.project, _folder_of(one), one.origin))

    def _called(self, name: str) -> set[str]:
        """By its folder, or else as its repository's URL ends."""
        name = name.casefold()
        by_folder = self._keys_of(one for one in self._places if folder_name(_folder_of(one)).casefold() == name)
        return by_folder or self._keys_of(one for one in self._places if (one.origin or "").endswith(f"/{name}"))

    def _around(self, path: str) -> set[str]:
        """For a relative path, or one inside the repository. A bare name is never taken for a subfolder."""
        if Path(path).name == path and path != "..":
            return set()
        folder = str(Path(path).expanduser().resolve())
        repository = repository_of(folder)
        return self._at((repository and origin_of(repository)) or repository or folder)
