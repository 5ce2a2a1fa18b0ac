"""What is set up right now, for `status` and the tray."""

from dataclasses import dataclass
from pathlib import Path

from cachepin.claude_code.changes.companion_limits import companion_limits
from cachepin.claude_code.changes.overrides import find_overrides
from cachepin.claude_code.routing.current import Routing, find_routing
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.claude_code.settings.variables import STAMP_SWITCH
from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.config.stores.lean import load_kept_whole
from cachepin.config.stores.pauses import load_pauses
from cachepin.errors import CachepinError
from cachepin.ledger.read.history_summary import read_latest_session, recent_projects
from cachepin.ledger.read.lean import used_names
from cachepin.ledger.read.live import lifetime_warnings, others_than_anthropic
from cachepin.ledger.read.reader import LedgerReader
from cachepin.savings.lean import LeanChoice, choose

_PROJECTS_CHECKED = 5
_MOST_OTHERS = 3


@dataclass(frozen=True)
class SetUp:
    routing: Routing | None
    stamp_removed: bool
    fixed_at: float | None
    changed_keys: list[str]
    warnings: list[str]
    others_in_use: list[str]
    """Servers or models besides Anthropic's."""
    companion_notes: list[str]
    """What the companion cannot do here, and why."""
    on_demand: LeanChoice
    """What a new session would load on demand."""

    @property
    def claude_answers(self) -> bool:
        return self.routing is not None and self.routing.server.only_claude_answers

    @property
    def routed(self) -> bool:
        return self.routing is not None and self.routing.is_routed

    @property
    def can_undo(self) -> bool:
        return self.routed or self.fixed_at is not None

    @property
    def sentence(self) -> str:
        if self.routing is None:
            return "Claude Code's server is not known."
        if self.routing.is_anthropic and not self.routed:  # which is only the default: an alias may name another
            others = ", ".join(self.others_in_use[:_MOST_OTHERS])
            besides = f" Your sessions have also used {others}." if others else ""
            return f"Claude Code uses {self.routing.label}.{besides}"
        return f"Claude Code uses {self.routing.label}, {'through cachepin' if self.routed else 'directly'}."


def read_set_up(home: Home, ledger: LedgerReader | None, project: Path | None) -> SetUp:
    settings = Settings.read(project)
    record = load_record(home)
    projects = recent_projects(ledger)[:_PROJECTS_CHECKED] if ledger else []
    if project is not None:
        projects.insert(0, project)
    warnings = find_overrides(record, projects)
    routing = None
    try:
        routing = find_routing(home, settings)
    except CachepinError as error:
        warnings.append(str(error))
    if routing and routing.is_routed and routing.route is None:
        warnings.append("Claude Code is routed through cachepin, whose files are gone. Fix again, or undo.")
    warnings += [pause.sentence for pause in load_pauses(home)]
    warnings += lifetime_warnings(ledger) if ledger else []
    limits = companion_limits(settings, read_latest_session(ledger).client if ledger else None)
    keys = [noted.name for changed in record.files.values() for noted in changed.keys]
    fixed_at = record.fixed_at if not record.is_empty else None
    others = others_than_anthropic(ledger) if ledger else []
    on_demand = LeanChoice()
    if ledger and configuration_or_defaults(home).lean_prompt:
        try:
            on_demand = choose(load_kept_whole(home) | used_names(ledger))
        except CachepinError as error:
            warnings.append(str(error))
    return SetUp(routing, settings.is_off(STAMP_SWITCH), fixed_at, keys, warnings, others, limits.notes, on_demand)
