"""The desktop's state, and every action that a menu or a button starts."""

import time
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from cachepin.analysis.totals import Totals
from cachepin.claude_code.plan import Plan, Wishes
from cachepin.claude_code.routing import StatedKind
from cachepin.config.paths import Home
from cachepin.desktop.jobs import Jobs
from cachepin.desktop.widgets import tell
from cachepin.ledger.reader import read_ledger
from cachepin.service import click
from cachepin.service.launch import change_options
from cachepin.service.status import Status
from cachepin.service.supervisor import Supervisor


class Controller(QObject):
    changed = Signal()

    def __init__(self, home: Home, *, demo: bool = False) -> None:
        super().__init__()
        self.home, self.demo = home, demo
        self.status: Status | None = None
        self.trouble: str | None = None
        self.last_hour = Totals()
        self.jobs = Jobs(self)
        self.supervisor = Supervisor(home, self._status_arrived)

    @property
    def options(self) -> dict[str, Any]:
        return self.status.options if self.status else {}

    def _status_arrived(self, status: Status | str) -> None:
        with read_ledger(self.home) as ledger:
            totals = ledger.report(time.time() - 3600).totals
        self.jobs.on_gui_thread(self._show, (status, totals))

    def _show(self, news: tuple[Status | str, Totals]) -> None:
        status, self.last_hour = news
        self.status, self.trouble = (None, status) if isinstance(status, str) else (status, None)
        self.changed.emit()

    def set_option(self, name: str, value: object) -> None:
        self.jobs.run(partial(change_options, self.home, {name: value}), lambda _: None, tell)

    def fix(self) -> None:
        self.jobs.run(partial(click.plan_fix, self.home, None, Wishes()), self._ask_or_apply, tell)

    def _ask_or_apply(self, plan: Plan) -> None:
        if plan.route is None or plan.routing.evidence:
            self._apply(None)
            return
        tell(
            f"Does {plan.route.address} run Claude?",
            "Requests to Claude go through byte for byte. For any other model, cachepin fixes them on the way.",
            [
                ("Another model", partial(self._apply, "compatible")),
                ("Claude", partial(self._apply, "anthropic")),
                ("Both", partial(self._apply, "mixed")),
            ],
        )

    def _apply(self, kind: StatedKind | None) -> None:
        self.jobs.run(partial(click.fix, self.home, None, Wishes(kind)), self._show_result, tell)

    def _show_result(self, plan: Plan) -> None:
        lines = [f"{change.title}. {change.reason}" for change in plan.changes] + plan.notes
        tell("Done." if plan.changes else "Nothing to change.", "\n\n".join(lines))

    def undo(self) -> None:
        self.jobs.run(
            partial(click.undo, self.home),
            lambda paths: tell("\n".join(f"Restored {path}" for path in paths) or "There is nothing to undo."),
            tell,
        )
