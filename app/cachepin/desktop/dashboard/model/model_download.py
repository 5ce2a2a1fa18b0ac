"""Getting a local model: one that is on this machine, or a download."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QProgressBar, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import button, label, named, show_progress, show_text
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.engine.setup.download import download_model
from cachepin.engine.setup.found_models import find_models
from cachepin.engine.setup.suggested_models import suggest_models
from cachepin.errors import CachepinError

_MEGABYTE = 2**20
_SECONDS_BETWEEN_UPDATES = 0.2  # the download reports every chunk, which would flood the GUI thread
_MOST_ROWS_IN_VIEW = 9


@dataclass(frozen=True)
class _Progress:
    done: int
    total: int


class ModelDownload(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        self._downloading = False
        self._last_update = 0.0
        self.name = named(QLineEdit(placeholderText="owner/repository:Q4_K_M"), "Hugging Face name")
        self.button = button("Download", self._start_or_pause)
        self.progress = named(QProgressBar(), "Download progress")
        self.news = label(role="muted")

        columns = [Column("Model", 40), Column("Size", 8, figures=True), Column("On this machine", 26), Column("Why")]
        self.models = Table("Models", columns)
        self.models.picked.connect(self._pick)

        heading = label("Pick a model, or name one on Hugging Face", role="strong")
        entry = row(Stretch(self.name), self.button)
        holding(self, column(card(heading, entry, self.progress, self.news, self.models)))
        self.news.hide()
        self.progress.hide()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        rows = partial(_model_rows, self._controller.home.models)
        self._controller.jobs.run(rows, self._show_models, partial(show_text, self.news))

    def _show_models(self, rows: list[Row]) -> None:
        self.models.show_rows(rows)
        self.models.setFixedHeight(self.models.height_of(min(len(rows), _MOST_ROWS_IN_VIEW)))

    def _pick(self, key: object) -> None:
        if isinstance(key, Path):
            self._actions.set_option("model", str(key))
        elif isinstance(key, str):
            self.name.setText(key)

    def _start_or_pause(self) -> None:
        if self._downloading:
            self._downloading = False
            self.button.setEnabled(False)  # until the download has noticed
            return
        self._downloading = True
        self.button.setText("Pause")
        show_text(self.news, "Asking Hugging Face…")
        download = partial(download_model, self.name.text(), self._controller.home.models, self._report)
        self._controller.jobs.run(download, self._downloaded, self._ended)

    def _report(self, done: int, total: int) -> None:
        """Runs on the download's thread, and pauses the download by raising."""
        if not self._downloading:
            raise CachepinError("Paused. Download goes on from here.")
        now = time.monotonic()
        if now - self._last_update > _SECONDS_BETWEEN_UPDATES:
            self._last_update = now
            self._controller.jobs.on_gui_thread(self._show_progress, _Progress(done, total))

    def _show_progress(self, progress: _Progress) -> None:
        show_progress(self.progress, progress.done, progress.total)
        show_text(self.news, f"{progress.done / _MEGABYTE:,.0f} of {progress.total / _MEGABYTE:,.0f} MB")

    def _downloaded(self, path: Path) -> None:
        self._actions.set_option("model", str(path))
        self._ended(f"Saved as {path}, and chosen.")

    def _ended(self, news: str) -> None:
        self._downloading = False
        self.button.setText("Download")
        self.button.setEnabled(True)
        self.progress.hide()
        show_text(self.news, news)


def _model_rows(own_folder: Path) -> list[Row]:
    rows = []
    for found in find_models(own_folder):
        size = f"{found.size_bytes / 10**9:.1f} GB"
        rows.append(Row(Path(found.path), (found.name, size, f"Kept by {found.kept_by}", "Needs no download")))
    for suggested, fit in suggest_models():
        rows.append(Row(suggested.name, (suggested.name, f"~{suggested.about_gb} GB", fit, suggested.why)))
    return rows
