"""What the click will do, and the ways in which a rule adds to that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from cachepin.analysis.habits import Habits
from cachepin.claude_code.edits import Edit
from cachepin.claude_code.routing import Routing, StatedKind
from cachepin.claude_code.settings import Found, Settings, SettingsFile
from cachepin.messages.upstream import Upstream


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    """What the user has said, with a flag or in answer to a question."""

    kind: StatedKind | None = None
    url: str | None = None
    proxy: bool = False
    hold_betas: bool = False
    everywhere: bool = False
    """A URL from the shell may be written into the settings."""


@dataclass(frozen=True)
class Change:
    title: str
    reason: str
    gain: str
    edits: tuple[Edit, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)
    """Our own."""


@dataclass
class Plan:
    settings: Settings
    habits: Habits
    routing: Routing
    route: Upstream | None = None
    """Where requests will go through us."""
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warning: str | None = None
    """What is lost, to be said before the changes are made."""
    question: Literal["kind", "url", "everywhere"] | None = None
    """What the tray should ask. The command line names the flag in a note."""

    def file_for(self, found: Found | None) -> SettingsFile:
        """The file that holds a value. A project's shared one is never edited, but overridden."""
        if found is None or found.file is None:
            return self.settings.at("user")
        return self.settings.at("local") if found.file.level == "project" else found.file

    def edits_for(
        self, values: Mapping[str, str], file: SettingsFile | None = None, *, env: bool = True
    ) -> tuple[Edit, ...]:
        """Leaves out what already has its value, and what the organisation has set."""
        edits = []
        for name, value in values.items():
            found = self.settings.variable(name) if env else self.settings.setting(name)
            if found and found.file and found.value == value:
                continue
            if found and found.managed:
                self.notes.append(f"Your organisation sets {name} in {found.where}, so it stays. Ask for {value}.")
                continue
            files = self.settings.files
            target = min(self.file_for(found), file or files[-1], key=files.index)
            edits.append(Edit(target.path, ("env", name) if env else (name,), value, str(found.value) if found else ""))
        return tuple(edits)

    def add(self, title: str, reason: str, gain: str, edits: tuple[Edit, ...]) -> None:
        if edits:
            self.changes.append(Change(title, reason, gain, edits))

    def past_loss(self, cause: str, otherwise: str) -> str:
        loss = self.habits.loss(cause)
        return f"In the last 30 days this lost {loss.tokens:,} tokens ({loss.cost})." if loss else otherwise

    def as_json(self) -> dict[str, object]:
        changes = [
            {
                "title": change.title,
                "reason": change.reason,
                "gain": change.gain,
                "edits": [
                    {"file": str(edit.path), "key": ".".join(edit.key), "value": edit.value} for edit in change.edits
                ],
                "options": change.options,
            }
            for change in self.changes
        ]
        return {"changes": changes, "notes": self.notes, "warning": self.warning, "undo": "cachepin undo"}
