"""The tray's menu."""

import textwrap
import time
from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtWidgets import QApplication, QMenu

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.pages import OpenDashboard, Page
from cachepin.desktop.tray_state import TrayState
from cachepin.desktop.widgets.makers import without_backticks
from cachepin.fixes import betas, pin_stamp
from cachepin.login import login_item
from cachepin.operations.live_sessions import LiveSession
from cachepin.operations.model_words import describe_model
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure

# These keep the menu small. The dashboard has room for more.
_MOST_PROBLEMS = 3
_MOST_SESSIONS = 5
_LONGEST_TITLE = 40
_LONGEST_ENTRY = 80
_MOST_LINES = 3

QUICK_SWITCHES = {"pin_stamp": pin_stamp.FIX.title, "betas": betas.TITLE}
"""The options that can be switched without opening the settings, with their titles."""


class TrayMenu(QMenu):
    def __init__(self, controller: Controller, actions: Actions, open_dashboard: OpenDashboard) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        self._open_dashboard = open_dashboard
        self._model_menu = QMenu("Local model")
        self._session_menus: list[QMenu] = []

    def fill(self) -> None:
        controller = self._controller
        actions = self._actions
        set_up = controller.pulse.set_up
        can_undo = controller.home.undo_record.exists() or (set_up is not None and set_up.can_undo)
        self.clear()
        self._add_state()
        self._add_live_sessions()
        self._add_plan()

        self.addSeparator()
        _add_entry(self, "Fix Claude Code cache", actions.fix, enabled=not controller.demo)
        if can_undo:
            _add_entry(self, "Undo", actions.undo)
        _add_entry(self, "Open dashboard", self._open_dashboard)

        self.addSeparator()
        for option, title in QUICK_SWITCHES.items():
            _add_switch(self, title, controller.is_on(option), partial(actions.toggle, option))

        self.addSeparator()
        if controller.options["model"] or controller.engine.phase != "unloaded":
            self._fill_model_menu()
            self.addMenu(self._model_menu)
        if not controller.demo:
            _add_switch(self, "Start at login", login_item().is_on(), actions.start_at_login)
        _add_entry(self, "Settings…", partial(self._open_dashboard, Page.SETTINGS))

        self.addSeparator()
        quit_title = "Quit" if controller.demo else "Quit (the service keeps running)"
        _add_entry(self, quit_title, QApplication.exit)
        if can_undo:
            _add_entry(self, "Undo and quit", actions.undo_and_quit)

    def _add_state(self) -> None:
        controller = self._controller
        pulse = controller.pulse
        attention = controller.attention
        warnings = [attention.sentence] if attention else []
        warnings += controller.problems[:_MOST_PROBLEMS]
        warnings += [limit.sentence for limit in pulse.limits if limit.deserves_a_warning]
        for warning in dict.fromkeys(warnings):
            for line in _lines(f"⚠ {without_backticks(warning)}"):
                _add_entry(self, _menu_text(line), self._open_dashboard)
        if controller.trouble:
            _add_entry(self, "Start the service", self._actions.start_service)
        elif controller.status is None or controller.status.importing is not None:
            _, progress = controller.health
            _add_note(self, progress)
        for line in _use(pulse):
            _add_note(self, line)
        if pulse.set_up and pulse.set_up.routed and not controller.demo:
            _add_note(self, without_backticks(pulse.set_up.sentence))

    def _add_plan(self) -> None:
        plan = self._controller.plan
        if plan is None or not plan.steps:
            return
        self.addSeparator()
        _add_note(self, plan.sentence)
        names = frozenset(step.name for step in plan.steps)
        _add_entry(self, "See and take the steps…", partial(self._actions.offer_steps, names))

    def _add_live_sessions(self) -> None:
        while self._session_menus:
            self._session_menus.pop().deleteLater()
        now = time.time()
        sessions = [session for session in self._controller.pulse.live_sessions if session.cache.expires > now]
        if sessions:
            self.addSeparator()
        for session in sessions[:_MOST_SESSIONS]:
            sign = "⚠ " if session.before_reset else ""
            size = formatting.short_tokens(session.tokens)
            text = f"{sign}{session.title[:_LONGEST_TITLE]}: {size} tokens, warm for {session.cache.countdown(now)}"
            self._session_menus.append(self.addMenu(_menu_text(text)))
            self._fill_session_menu(self._session_menus[-1], session)

    def _fill_session_menu(self, menu: QMenu, session: LiveSession) -> None:
        _add_note(menu, session.project)
        if session.before_reset:
            for line in _lines(session.before_reset.sentence):
                _add_note(menu, line)
        menu.addSeparator()
        if session.can_keep_warm:
            _add_entry(menu, "Keep warm", partial(self._actions.keep_warm, session.id))
        if session.can_compact:
            _add_entry(menu, "Compact", partial(self._actions.compact, session.id))
        _add_entry(menu, "Open", partial(self._open_dashboard, Page.SESSIONS, session.id))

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
    yield from (limit.state for limit in pulse.limits if not limit.deserves_a_warning)
    today = pulse.today
    if not today.requests:
        yield "Today: no requests"
        return
    requests = formatting.counted(today.requests, "request")
    if Measure.suiting(today) is Measure.TOKENS or pulse.subscriber:
        tokens = "" if today.all_tokens is None else f"{formatting.short_tokens(today.all_tokens)} tokens in "
        yield f"Today: {tokens}{requests}"
    else:
        lost = f", {today.lost} of it lost to rebuilds" if today.rebuilds else ""
        yield f"Today: {today.spent} for {requests}{lost}"


def _lines(text: str) -> list[str]:
    """A menu does not wrap by itself."""
    return textwrap.wrap(text, _LONGEST_ENTRY, max_lines=_MOST_LINES, placeholder="…", subsequent_indent="    ")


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
