"""What the click will do, and the ways in which a rule adds to that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.routing.current import Routing
from cachepin.claude_code.settings.combined import Found, Settings
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.undo_record import Key
from cachepin.diagnosis.causes import Cause
from cachepin.savings.history_summary import HistorySummary
from cachepin.savings.plan import make_plan
from cachepin.savings.steps import Plan, Step, StepName
from cachepin.savings.today import Today
from cachepin.servers.route import Route
from cachepin.servers.server import Answers, Server


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    """What the user has said, with a flag or in answer to a question."""

    answers: Answers | None = None
    url: str | None = None
    proxy: bool = False
    hold_betas: bool = False
    steps: frozenset[StepName] = frozenset()
    """Those of the plan that the user has agreed to."""
    all_steps: bool = False
    """They have agreed to every step that is recommended."""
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
    companion: Path | None = None
    """The folder to install it in."""
    server: Server | None = None
    """One to remember for the companion."""

    def as_json(self) -> dict[str, object]:
        edits = [{"file": str(edit.path), "key": ".".join(edit.key), "value": edit.value} for edit in self.edits]
        return {"title": self.title, "reason": self.reason, "gain": self.gain, "edits": edits, "options": self.options}


@dataclass
class Proposal:
    settings: Settings
    summary: HistorySummary
    routing: Routing
    today: Today
    route: Route | None = None
    """Where requests will go through us."""
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warning: str | None = None
    """What is lost, to be said before the changes are made."""
    second_click_warning: str | None = None
    """Where an earlier click is in force. The tray then shows the changes before it makes them."""
    must_ask_who_answers: bool = False
    """The tray asks. The command line names the flag in a note."""
    leaves_something_out: bool = False
    """There may be something to gain, and a note says why it was left alone."""
    keeps_warm: bool = False
    asked_to_keep_warm: bool = False
    other_routes: list[Route] = field(default_factory=list)
    """Those of Claude Code's other folders."""

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.summary.history, self.today)

    def gain_of(self, step: Step) -> str:
        return f"Simulated on your last 30 days: {self.plan.saving_of(step)}."

    @property
    def routes(self) -> list[Route]:
        return [self.route, *self.other_routes] if self.route else self.other_routes

    def include(self, other: "Proposal") -> None:
        """The proposal for another of Claude Code's folders."""
        folder = other.settings.folder
        self.other_routes += other.routes
        for change in other.changes:
            is_planned = bool(change.options) and any(own.options == change.options for own in self.changes)
            if not is_planned:
                self.changes.append(replace(change, title=f"{change.title}, for {folder.name}"))
        self.notes += [f"With CLAUDE_CONFIG_DIR={folder}: {note}" for note in other.notes if note not in self.notes]
        self.leaves_something_out |= other.leaves_something_out

    @property
    def changes_only_the_companion(self) -> bool:
        return all(change.companion for change in self.changes)

    @property
    def all_warnings(self) -> str:
        return " ".join(filter(None, (self.warning, self.second_click_warning)))

    def leave_out(self, why: str) -> None:
        self.leaves_something_out = True
        if why not in self.notes:
            self.notes.append(why)

    def file_for(self, found: Found | None) -> SettingsFile:
        """The file that holds a value. A project's shared one is never edited, but overridden."""
        if found is None or found.file is None:
            return self.settings.at(Level.USER)
        if found.file.level is Level.PROJECT:
            return self.settings.at(Level.LOCAL)
        return found.file

    def edits_for(self, values: Mapping[str, str], beside: SettingsFile | None = None) -> tuple[Edit, ...]:
        """For variables. They go in the file `beside`, unless a stronger one holds them."""
        edits: tuple[Edit, ...] = ()
        for name, value in values.items():
            edits += self._edit(("env", name), value, self.settings.variable(name), beside)
        return edits

    def edits_for_setting(self, name: str, value: str | bool) -> tuple[Edit, ...]:
        return self._edit((name,), value, self.settings.setting(name), None)

    def _edit(self, key: Key, value: str | bool, found: Found | None, beside: SettingsFile | None) -> tuple[Edit, ...]:
        """None where it already has its value, or is not ours to change."""
        if found and found.file and found.value == value:
            return ()
        if found and found.managed:
            self.leave_out(f"Your organisation sets {key[-1]} in {found.where}, so it stays. Ask for {value}.")
            return ()
        target = self.file_for(found)
        strongest_first = [file.path for file in self.settings.files]
        if beside and strongest_first.index(beside.path) < strongest_first.index(target.path):
            target = beside
        if target.is_read_only:
            self.leave_out(f"{target.path} is read-only, so it is left alone. Set {key[-1]} to {value} yourself.")
            return ()
        return (Edit(target.path, key, value, str(found.value) if found else ""),)

    def add(self, title: str, reason: str, gain: str, edits: tuple[Edit, ...]) -> None:
        if edits:
            self.changes.append(Change(title, reason, gain, edits))

    def past_loss(self, cause: Cause, otherwise: str) -> str:
        lost = self.summary.lost_to(cause)
        return f"In the last 30 days this lost {lost.tokens:,} tokens ({lost.cost})." if lost else otherwise

    def as_json(self) -> dict[str, object]:
        changes = [change.as_json() for change in self.changes]
        return {"changes": changes, "notes": self.notes, "warning": self.all_warnings or None, "undo": "cachepin undo"}
