"""What is set up right now, for `status` and the tray."""

from dataclasses import dataclass
from pathlib import Path

from cachepin.claude_code.overrides import find_overrides
from cachepin.claude_code.routing import Routing, find_routing
from cachepin.claude_code.settings import Settings
from cachepin.claude_code.trials import SWITCH
from cachepin.claude_code.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.errors import CachepinError

_PROJECTS_CHECKED = 5


@dataclass(frozen=True)
class Overview:
    routing: Routing | None
    stamp_removed: bool
    fixed_at: float | None
    changed_keys: list[str]
    warnings: list[str]

    @property
    def claude_answers(self) -> bool:
        return self.routing is not None and self.routing.upstream.kind == "anthropic"

    @property
    def routed(self) -> bool:
        return self.routing is not None and self.routing.port is not None

    @property
    def sentence(self) -> str:
        if self.routing is None:
            return "Claude Code's server is not known."
        return f"Claude Code talks to {self.routing.server}, {'through cachepin' if self.routed else 'directly'}."


def read_overview(home: Home, recent_projects: list[Path], project: Path | None) -> Overview:
    settings, record = Settings.read(project), load_record(home)
    warnings = find_overrides(record, [*filter(None, [project]), *recent_projects[:_PROJECTS_CHECKED]])
    try:
        routing = find_routing(home, settings)
    except CachepinError as error:
        routing = None
        warnings.append(str(error))
    stamp = settings.variable(SWITCH)
    keys = [noted.key[-1] for changed in record.files.values() for noted in changed.keys]
    return Overview(routing, bool(stamp and stamp.is_off), record.fixed_at, keys, warnings)
