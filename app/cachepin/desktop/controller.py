"""What is going on now: the service, the last hour, and how Claude Code is set up."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from cachepin.actions.overview import Overview, read_overview
from cachepin.analysis.alerts import Alerts, next_expiry_warning
from cachepin.analysis.health import Health, LiveCache, judge_health
from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.totals import Totals
from cachepin.config.configuration import Configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.control.status import Status
from cachepin.control.supervisor import Supervisor
from cachepin.desktop.jobs import Jobs, Refresher
from cachepin.errors import CachepinError
from cachepin.ledger.habits import recent_projects
from cachepin.ledger.live import live_caches
from cachepin.ledger.reader import read_ledger


@dataclass(frozen=True)
class Pulse:
    last_hour: Totals = field(default_factory=Totals)
    rebuilds: list[Rebuild] = field(default_factory=list)
    caches: list[LiveCache] = field(default_factory=list)
    overview: Overview | None = None
    fault: str | None = None


class Controller(QObject):
    changed = Signal()
    ledger_changed = Signal()
    alerted = Signal(object)

    def __init__(self, home: Home, *, demo: bool = False) -> None:
        super().__init__()
        self.home, self.demo = home, demo
        self.status: Status | None = None
        self.trouble: str | None = None
        self.pulse = Pulse()
        self.options: dict[str, Any] = Configuration().options()
        with suppress(CachepinError, OSError):  # the service will tell
            self.options = load_configuration(home).options()
        self.jobs = Jobs(self)
        self.refresh = Refresher(
            self.jobs, self._read_pulse, self._show_pulse, lambda why: self._show_pulse(Pulse(fault=why))
        )
        self._supervisor = Supervisor(home, lambda status: self.jobs.on_gui_thread(self._show_status, status))
        self._alerts = Alerts(time.time())
        self._expiry = QTimer(self, singleShot=True)
        self._expiry.timeout.connect(self._alert)

    def start(self) -> None:
        self._supervisor.start()

    def end(self) -> None:
        self._supervisor.end()

    @property
    def problems(self) -> list[str]:
        overview = self.pulse.overview
        known = [self.trouble, *(self.status.faults if self.status else ()), self.pulse.fault]
        return list(dict.fromkeys(filter(None, [*known, *(overview.warnings if overview else ())])))

    @property
    def health(self) -> tuple[Health, str]:
        if self.status is None:
            return (Health.FAULT, "The service is not running") if self.trouble else (Health.QUIET, "Starting…")
        if self.status.importing is not None:
            return Health.QUIET, f"Importing your history: {self.status.importing:.0%}"
        health, sentence = judge_health(self.pulse.last_hour)
        return (
            (Health.FAULT, f"Needs attention: {sentence.rpartition(': ')[2].lower()}")
            if self.problems
            else (health, sentence)
        )

    @property
    def claude_answers(self) -> bool:
        """Then the stamp is only ever switched off in the client, and never pinned."""
        rewriting = self.demo or (self.status is not None and self.status.bare_kind in ("compatible", "engine"))
        return self.pulse.overview is not None and self.pulse.overview.claude_answers and not rewriting

    @property
    def relaying(self) -> bool:
        return bool((self.status and self.status.bare_kind) or (self.pulse.overview and self.pulse.overview.routed))

    def is_on(self, option: str) -> bool:
        if option == "pin_stamp" and self.claude_answers and self.pulse.overview:
            return self.pulse.overview.stamp_removed
        return self.options[option] in (True, "hold")

    def _show_status(self, status: Status | str) -> None:
        self.status, self.trouble = (None, status) if isinstance(status, str) else (status, None)
        self.options |= self.status.options if self.status else {}
        self.ledger_changed.emit()
        self.changed.emit()
        self.refresh()

    def _read_pulse(self) -> Pulse:
        with read_ledger(self.home, priced=False) as ledger:  # the price tables would stay in the tray's memory
            hour = ledger.report(time.time() - 3600)
            return Pulse(
                hour.totals, hour.rebuilds, live_caches(ledger), read_overview(self.home, recent_projects(ledger), None)
            )

    def _show_pulse(self, pulse: Pulse) -> None:
        self.pulse = pulse
        self.changed.emit()
        self._alert()

    def _alert(self) -> None:
        now, pulse = time.time(), self.pulse
        rebuild = self._alerts.about_rebuilds(pulse.rebuilds, now) if self.options["notify_rebuilds"] else None
        expiry = self._alerts.about_expiry(pulse.caches, now) if self.options["notify_expiry"] else None
        for alert in filter(None, (rebuild, expiry)):
            self.alerted.emit(alert)
        if (wait := next_expiry_warning(pulse.caches, now)) is not None:
            self._expiry.start(int(min(wait, 3600) * 1000) + 500)
