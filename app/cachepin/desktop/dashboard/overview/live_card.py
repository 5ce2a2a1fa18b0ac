"""The sessions whose cache is warm now, and what can be done for each."""

import time
from collections.abc import Callable
from itertools import zip_longest

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, elided_label, label, show_text
from cachepin.operations.live_sessions import LiveSession
from cachepin.pricing import formatting

_MOST_SESSIONS = 5


class LiveRow(QWidget):
    def __init__(self, actions: Actions, open_session: Callable[[str], object]) -> None:
        super().__init__()
        self._id = ""
        self.title = elided_label()
        self.state = label(role="muted", wrap=False)
        self.keep_warm = button("Keep warm", lambda: actions.keep_warm(self._id))
        self.compact = button("Compact", lambda: actions.compact(self._id))
        self.open = button("Open", lambda: open_session(self._id))
        self.warning = Prose(role="warning")
        line = row(Stretch(self.title), self.state, self.keep_warm, self.compact, self.open)
        holding(self, column(line, self.warning, spacing=4))

    def show_session(self, session: LiveSession, now: float) -> None:
        self._id = session.id
        self.title.setText(": ".join(filter(None, (session.project, session.title))))
        self.state.setText(f"{formatting.short_tokens(session.tokens)} tokens, warm for {session.cache.countdown(now)}")
        self.keep_warm.setVisible(session.can_keep_warm)
        self.compact.setVisible(session.can_compact)
        show_text(self.warning, session.before_reset.sentence if session.before_reset else "")


class LiveCard(QWidget):
    def __init__(self, controller: Controller, actions: Actions, open_session: Callable[[str], object]) -> None:
        super().__init__()
        self._controller = controller
        self.rows = [LiveRow(actions, open_session) for _ in range(_MOST_SESSIONS)]
        self.more = label(role="muted")
        holding(self, column(card(label("Live sessions", role="heading"), *self.rows, self.more, spacing=4)))
        self._countdown = QTimer(self, interval=1000)
        self._countdown.timeout.connect(self._show)
        controller.changed.connect(self._show)
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        self._countdown.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._countdown.stop()

    def _show(self) -> None:
        now = time.time()
        sessions = [one for one in self._controller.pulse.live_sessions if one.cache.expires > now]
        for live_row, session in zip_longest(self.rows, sessions[:_MOST_SESSIONS]):
            live_row.setVisible(session is not None)
            if session:
                live_row.show_session(session, now)
        more = len(sessions) - _MOST_SESSIONS
        show_text(self.more, f"And {more} more, on the Sessions page." if more > 0 else "")
        self.setHidden(not sessions)
