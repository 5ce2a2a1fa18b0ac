"""The tray's menu."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtWidgets import QApplication, QMenu

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.history_menu import HistoryMenu
from cachepin.desktop.pages import OpenDashboard, Page
from cachepin.desktop.tray_state import TrayState
from cachepin.desktop.widgets.makers import without_backticks
from cachepin.fixes import betas, pin_stamp
from cachepin.login import login_item
from cachepin.messages.caller import MAIN
from cachepin.operations.model_words import describe_model
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure

# These keep the menu small. The dashboard has room for more.
_MOST_PROBLEMS = 3
_MOST_SESSIONS = 5
_LONGEST_TITLE = 40
_LONGEST_ENTRY = 120

QUICK_SWITCHES = {"pin_stamp": pin_stamp.FIX.title, "betas": betas.TITLE}
"""The options that can be switched without opening the settings, with their titles."""


class TrayMenu(QMenu):
    def __init__(self, controller: Controller, actions: Actions, open_dashboard: OpenDashboard) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        self._open_dashboard = open_dashboard
        self._model_menu = QMenu("Local model")
        self.history_menu = HistoryMenu(controller)

    def fill(self) -> None:
        controller = self._controller
        actions = self._actions
        set_up = controller.pulse.set_up
        can_undo = controller.home.undo_record.exists() or (set_up is not None and set_up.can_undo)
        self.clear()
        self._add_state()

        self.addSeparator()
        _add_entry(self, "Fix Claude Code cache", actions.fix, enabled=not controller.demo)
        _add_entry(self, "Undo", actions.undo, enabled=can_undo)
        _add_entry(self, "Open dashboard", self._open_dashboard)
        self._add_plan()
        self._add_live_sessions()

        self.addSeparator()
        for option, title in QUICK_SWITCHES.items():
            _add_switch(self, title, controller.is_on(option), partial(actions.toggle, option))

        self.addSeparator()
        if not controller.demo:
            self._fill_model_menu()
            self.addMenu(self._model_menu)
            self.addMenu(self.history_menu)
            _add_switch(self, "Start at login", login_item().is_on(), actions.start_at_login)
        _add_entry(self, "Settings…", partial(self._open_dashboard, Page.SETTINGS))

        self.addSeparator()
        quit_title = "Quit" if controller.demo else "Quit (the service keeps running)"
        _add_entry(self, quit_title, QApplication.exit)
        _add_entry(self, "Undo and quit", actions.undo_and_quit, enabled=can_undo)

    def _add_state(self) -> None:
        controller = self._controller
        _, health_sentence = controller.health
        _add_note(self, health_sentence)
        for line in _use(controller.pulse):
            _add_note(self, line)
        if controller.pulse.set_up and not controller.demo:
            _add_note(self, without_backticks(controller.pulse.set_up.sentence))
        for problem in controller.problems[:_MOST_PROBLEMS]:
            _add_entry(self, _menu_text(f"⚠ {without_backticks(problem)}"), self._open_dashboard)
        if controller.trouble:
            _add_entry(self, "Start the service", self._actions.start_service)

    def _add_plan(self) -> None:
        plan = self._controller.plan
        if plan is None or not plan.cost_usd:
            return
        self.addSeparator()
        _add_note(self, plan.sentence)
        for step in plan.steps:
            _add_note(self, f"{step.title}: {plan.saving_of(step)}")
        if plan.steps:
            names = frozenset(step.name for step in plan.steps)
            _add_entry(self, "Take these steps…", partial(self._actions.offer_steps, names))

    def _add_live_sessions(self) -> None:
        pulse = self._controller.pulse
        now = time.time()
        caches = [cache for cache in pulse.caches if cache.agent == MAIN and cache.expires > now]
        if caches:
            self.addSeparator()
        for cache in caches[:_MOST_SESSIONS]:
            title = pulse.titles.get(cache.session, cache.session)[:_LONGEST_TITLE]
            text = f"{title}: {formatting.short_tokens(cache.tokens)} tokens, warm for {cache.countdown(now)}"
            _add_entry(self, _menu_text(text), partial(self._open_dashboard, Page.SESSIONS, cache.session))

    def _fill_model_menu(self) -> None:
        menu = self._model_menu
        actions = self._actions
        engine = self._controller.engine
        has_model = bool(self._controller.options["model"])
        menu.clear()
        for line in describe_model(engine):
            _add_note(menu, line)

        menu.addSeparator()
        _add_entry(menu, "Choose a GGUF file…", actions.choose_model)
        _add_entry(menu, "Download or set up…", partial(self._open_dashboard, Page.LOCAL_MODEL))
        if engine.phase in ("ready", "loading"):
            _add_entry(menu, "Unload", actions.unload_model)
        else:
            _add_entry(menu, "Load", actions.load_model, enabled=has_model)
        _add_entry(menu, "Use the local model", actions.use_local_model, enabled=has_model)


def _use(pulse: TrayState) -> Iterator[str]:
    for limit in pulse.limits:
        yield f"⚠ {limit.state}. {limit.pace}" if limit.deserves_a_warning else limit.state
    today = pulse.today
    if not today.requests:
        return
    requests = formatting.counted(today.requests, "request")
    if Measure.suiting(today) is Measure.TOKENS or pulse.subscriber:
        tokens = "" if today.all_tokens is None else f"{formatting.short_tokens(today.all_tokens)} tokens in "
        yield f"Today: {tokens}{requests}"
    else:
        lost = f", {today.lost} of it lost to rebuilds" if today.rebuilds else ""
        yield f"Today: {today.spent} for {requests}{lost}"


def _add_entry(menu: QMenu, title: str, chosen: Callable[[], object], *, enabled: bool = True) -> None:
    entry = menu.addAction(title, lambda: chosen())  # the lambda drops the argument that Qt would pass
    entry.setEnabled(enabled)


def _add_note(menu: QMenu, text: str) -> None:
    entry = menu.addAction(_menu_text(text))
    entry.setEnabled(False)


def _add_switch(menu: QMenu, title: str, on: bool, switched: Callable[[bool], object]) -> None:
    entry = menu.addAction(title)
    entry.setCheckable(True)
    entry.setChecked(on)
    entry.triggered.connect(lambda: switched(not on))


def _menu_text(text: str) -> str:
    if len(text) > _LONGEST_ENTRY:
        text = text[: _LONGEST_ENTRY - 1] + "…"
    # In a menu, & would underline the next letter, and a tab would start the column of shortcuts.
    return text.replace("&", "&&").replace("\t", " ")
