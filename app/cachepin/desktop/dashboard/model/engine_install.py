"""The button that installs the engine, and its news."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import Stretch, holding, row
from cachepin.desktop.widgets.makers import Prose, button
from cachepin.operations.install_engine import install_engine


class EngineInstall(QWidget):
    ended = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.button = button("Install the engine", self._start)
        self.news = Prose(role="muted")
        holding(self, row(self.button, Stretch(self.news)))

    def _start(self) -> None:
        self.button.setEnabled(False)
        jobs = self._controller.jobs
        tell = partial(jobs.on_gui_thread, self.news.setText)
        jobs.run(partial(install_engine, self._controller.home, tell), self._end, self._end)

    def _end(self, news: str) -> None:
        self.button.setEnabled(True)
        self.news.setText(news)
        self.ended.emit()
