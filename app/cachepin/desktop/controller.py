"""What is going on now: the service, the last hour, and how Claude Code is set up."""

import time
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.control.status import Status
from cachepin.control.supervisor import Supervisor
from cachepin.desktop.jobs import Jobs
from cachepin.desktop.refresher import Refresher
from cachepin.desktop.tray_state import TrayState, read_tray_state
from cachepin.engine.protocol import EngineState
from cachepin.messages.models import ONE_HOUR
from cachepin.operations.plan import plan_from_another_process
from cachepin.operations.stamp import is_stamp_pinned, only_claude_answers
from cachepin.savings.steps import Plan
from cachepin.usage.alerts import Alert, Alerts, next_expiry_warning
from cachepin.usage.attention import Attention, what_needs_attention
from cachepin.usage.health import Health, judge_health

_LONGEST_WAIT_SECONDS = 3600  # no cache lives longer, and a wrong clock could overflow the timer
_TIMER_SLACK_SECONDS = 0.5  # a timer may fire early, when the warning is not due yet


class Controller(QObject):
    changed = Signal()
    ledger_changed = Signal()
    alerted = Signal(object)

    def __init__(self, home: Home, *, demo: bool = False) -> None:
        super().__init__()
        self.home = home
        self.demo = demo
        self.status: Status | None = None
        self.trouble: str | None = None
        """Why the service gives no status."""
        self.pulse = TrayState()
        self.plan: Plan | None = Plan() if demo else None
        self.options: dict[str, Any] = configuration_or_defaults(home).options()

        self.jobs = Jobs(self)
        self.refresh = Refresher(self.jobs, partial(read_tray_state, home), self._show_pulse, self._show_fault)
        self._supervisor = Supervisor(home, partial(self.jobs.on_gui_thread, self._show_status))
        self._estimate = Refresher(
            self.jobs, partial(plan_from_another_process, home), self._show_plan, self._show_no_plan
        )
        self._estimated_for: object = None
        self._alerts = Alerts(time.time())
        self._expiry_timer = QTimer(self, singleShot=True)
        self._expiry_timer.timeout.connect(self._raise_alerts)

    def start(self) -> None:
        self._supervisor.start()

    def end(self) -> None:
        self._supervisor.end()

    @property
    def engine(self) -> EngineState:
        return self.status.engine if self.status else EngineState()

    @property
    def problems(self) -> list[str]:
        found = []
        if self.trouble:
            found.append(self.trouble)
        if self.pulse.outage:
            found.append(self.pulse.outage)
        if self.status:
            found += self.status.faults
        if self.pulse.fault:
            found.append(self.pulse.fault)
        if self.pulse.set_up:
            found += self.pulse.set_up.warnings
        return list(dict.fromkeys(found))

    @property
    def attention(self) -> Attention | None:
        return what_needs_attention(self.problems, self.pulse.limits, self.pulse.last_hour)

    @property
    def health(self) -> tuple[Health, str]:
        if self.status is None:
            if self.trouble:
                return Health.FAULT, "The service is not running"
            return Health.QUIET, "Starting…"
        if self.status.importing is not None:
            return Health.QUIET, f"Importing your history: {self.status.importing:.0%}"

        return judge_health(self.pulse.last_hour, has_problems=bool(self.problems))

    @property
    def claude_answers(self) -> bool:
        return not self.demo and only_claude_answers(self.pulse.set_up, self.status)

    @property
    def relaying(self) -> bool:
        """Whether Claude Code's requests pass through the service."""
        if self.status and self.status.bare_kind:
            return True
        return self.pulse.set_up is not None and self.pulse.set_up.routed

    def is_on(self, option: str) -> bool:
        if option == "pin_stamp" and not self.demo:
            return is_stamp_pinned(self.options[option], self.pulse.set_up, self.status)
        if option == "betas":
            return bool(self.options[option] == "hold")
        return bool(self.options[option])

    def _show_status(self, status: Status | str) -> None:
        if isinstance(status, str):
            self.status = None
            self.trouble = status
        else:
            self.status = status
            self.trouble = None
            self.options |= status.options
        self.ledger_changed.emit()
        self.changed.emit()
        self.refresh()

    def _show_pulse(self, pulse: TrayState) -> None:
        self.pulse = pulse
        self.changed.emit()
        self._raise_alerts()
        self._estimate_if_due()

    def _estimate_if_due(self) -> None:
        """Once history is in, then after a fix or an undo, and hourly while there are requests."""
        set_up = self.pulse.set_up
        if self.demo or set_up is None or self.status is None or not self.status.has_caught_up:
            return
        hour = time.time() // ONE_HOUR if self.pulse.last_hour.requests else None
        state = (set_up.fixed_at, set_up.changed_keys, dict(self.options), hour)
        if state != self._estimated_for:
            self._estimated_for = state
            self._estimate()

    def _show_plan(self, plan: Plan) -> None:
        self.plan = plan
        self.changed.emit()

    def _show_no_plan(self, why: str) -> None:
        self._show_plan(Plan(notes=[why]))

    def _show_fault(self, why: str) -> None:
        self._show_pulse(TrayState(fault=why))

    def _raise_alerts(self) -> None:
        now = time.time()
        if self.options["notify_rebuilds"]:
            self._raise(self._alerts.about_rebuilds(self.pulse.rebuilds, now))
        if self.options["notify_expiry"]:
            keeps_warm = self.options["keep_warm"]
            untended = [cache for cache in self.pulse.caches if not (keeps_warm and cache.has_companion)]
            self._raise(self._alerts.about_expiry(untended, self.pulse.titles, now))
        if self.options["notify_limits"]:
            while alert := self._alerts.about_limits(self.pulse.limits, now):
                self._raise(alert)
            for session in self.pulse.live_sessions:
                if session.before_reset:
                    sentence, resets, _ = session.before_reset
                    self._raise(self._alerts.about_a_reset(session.id, session.title, sentence, resets, now))
        self._raise(self._alerts.about_an_outage(self.pulse.outage, now))

        wait = next_expiry_warning(self.pulse.caches, now)
        if wait is not None:
            seconds = min(wait, _LONGEST_WAIT_SECONDS) + _TIMER_SLACK_SECONDS
            self._expiry_timer.start(int(seconds * 1000))

    def _raise(self, alert: Alert | None) -> None:
        if alert:
            self.alerted.emit(alert)
