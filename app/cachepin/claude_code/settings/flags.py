"""Which settings one launch reads, as its flags and its environment choose them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, takewhile
from pathlib import Path

from cachepin.claude_code.settings.combined import Found, Settings
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.messages.versions import is_between

SETTINGS_FLAG = "--settings"
_SOURCES_FLAG = "--setting-sources"
_ROOT_FLAG = "--project-config-root"
_RESTRICTED_FLAG = "--restricted"
_TAKING_ANY_TEXT = ("--system-prompt", "--append-system-prompt", "--name", "-n")
_LEVELS = {"user": (Level.USER,), "project": (Level.PROJECT,), "local": (Level.GIT_ROOT, Level.LOCAL)}
_ALL_SOURCES = tuple(_LEVELS)
_EVERY_CHOICE = tuple(choice for count in (3, 2, 1, 0) for choice in permutations(_ALL_SOURCES, count))
_LAST_CLIENT_THAT_MAY_RANK_SOURCES_AS_LISTED = "2.1.169"
"""2.1.88 lets the source that is listed last win. 2.1.170 keeps the usual order."""

Sources = tuple[str, ...]
"""The weakest first."""


@dataclass(frozen=True)
class Flags:
    sources: tuple[Sources, ...] = (_ALL_SOURCES,)
    """Several, where we cannot tell which one holds."""
    given: SettingsFile | None = None
    project_root: Path | None = None
    user_file: str = "settings.json"
    takes_its_server_from_settings: bool = True

    def possible_settings(
        self, project: Path, shell: Mapping[str, str], folder: Path | None = None, client: str | None = None
    ) -> list[Settings]:
        """The likeliest first. A file that the launch does not read is there, and empty."""
        settings = Settings.read(self.project_root or project, shell, folder=folder, client=client, user=self.user_file)
        choices = [tuple(source for source in _ALL_SOURCES if source in listed) for listed in self.sources]
        if is_between(client, "0", _LAST_CLIENT_THAT_MAY_RANK_SOURCES_AS_LISTED):
            choices += self.sources
        return [self._chosen_from(settings, sources) for sources in dict.fromkeys(choices)]

    def _chosen_from(self, settings: Settings, sources: Sources) -> Settings:
        levels = [level for source in reversed(sources) for level in _LEVELS[source]]
        files = [file for file in settings.files if file.level is Level.MANAGED]
        files += [self.given] if self.given else []
        files += [file for level in levels for file in settings.files if file.level is level]
        unread = [file for file in settings.files if file not in files]
        if not self.takes_its_server_from_settings:
            files, unread = [], files + unread
        return replace(settings, files=(*files, *(SettingsFile(file.level, file.path) for file in unread)))


def read_flags(arguments: Sequence[str] | None, environment: Mapping[str, str], directory: Path) -> Flags:
    """`arguments` are None where the client has hidden them."""
    options = list(takewhile(lambda argument: argument != "--", arguments or ()))
    given = values_of(SETTINGS_FLAG, options)
    roots = values_of(_ROOT_FLAG, options)

    def is_on(name: str) -> bool:
        return Found(environment.get(name), None).is_on

    if is_on("CLAUDE_CODE_RESTRICTED"):
        sources: tuple[Sources, ...] = ((),)
    elif arguments is None or _may_be_anothers_text(options):
        sources = _EVERY_CHOICE
    else:
        sources = _sources_in(options)
    return Flags(
        sources,
        _given_settings(given[-1], directory) if given else None,
        directory / roots[-1] if roots else None,
        "cowork_settings.json" if is_on("CLAUDE_CODE_USE_COWORK_PLUGINS") else "settings.json",
        takes_its_server_from_settings=not is_on("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"),
    )


def values_of(flag: str, arguments: Sequence[str]) -> list[str]:
    return [value for _, value in occurrences_of(flag, arguments)]


def occurrences_of(flag: str, arguments: Sequence[str]) -> list[tuple[slice, str]]:
    """Where each stands, and its value."""
    found = []
    for index, argument in enumerate(takewhile(lambda argument: argument != "--", arguments)):
        if argument.startswith(f"{flag}="):
            found.append((slice(index, index + 1), argument.removeprefix(f"{flag}=")))
        elif argument == flag and index + 1 < len(arguments):
            found.append((slice(index, index + 2), arguments[index + 1]))
    return found


def _sources_in(options: Sequence[str]) -> tuple[Sources, ...]:
    """Of a repeated flag, some clients take the first and some the last."""
    if _RESTRICTED_FLAG in options:
        return ((),)
    choices = []
    for value in reversed(values_of(_SOURCES_FLAG, options)):
        names = dict.fromkeys(name.strip() for name in value.split(","))
        choices.append(tuple(name for name in names if name in _LEVELS))
    return tuple(choices) or (_ALL_SOURCES,)


def _may_be_anothers_text(options: Sequence[str]) -> bool:
    """Some clients take it as a flag all the same."""
    texts = [text for flag in _TAKING_ANY_TEXT for text in values_of(flag, options)]
    return any(text.partition("=")[0] in (_SOURCES_FLAG, _RESTRICTED_FLAG) for text in texts)


def _given_settings(text_or_path: str, directory: Path) -> SettingsFile:
    if is_inline(text_or_path):
        return SettingsFile.parse(Level.COMMAND_LINE, Path(SETTINGS_FLAG), text_or_path.encode(errors="replace"))
    return SettingsFile.read(Level.COMMAND_LINE, directory / text_or_path)


def is_inline(text_or_path: str) -> bool:
    return text_or_path.lstrip().startswith("{")
