"""Choosing, downloading, loading and using a local model."""

import time
from pathlib import Path

from PySide6.QtWidgets import QApplication, QLineEdit, QProgressBar, QWidget

from cachepin.actions.model_words import describe_model
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.table import Row, Table
from cachepin.desktop.widgets import button, card, column, holding, label, named, row, show_text
from cachepin.engine import install
from cachepin.engine.download import SUGGESTIONS, download_model
from cachepin.engine.protocol import EngineState
from cachepin.errors import CachepinError


class ModelPage(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller, self._actions = controller, actions
        self._downloading, self._told = False, 0.0
        self.file, self.state, self.warnings, self.news = (
            label(role="strong"),
            label(),
            label(role="warning"),
            label(role="muted"),
        )
        self.prefill, self.progress = (
            named(QProgressBar(), "Prefill progress"),
            named(QProgressBar(), "Download progress"),
        )
        self.load, self.unload = button("Load", actions.load_model), button("Unload", actions.unload_model)
        self.use = button("Use the local model", actions.use_local_model, role="primary")
        self.copy = button(
            "Copy the install command", lambda: QApplication.clipboard().setText(install.install_command())
        )
        self.name = named(QLineEdit(placeholderText="owner/repository:Q4_K_M"), "Hugging Face name")
        self.download = button("Download", self._start_or_pause)
        suggestions = Table("Suggested models", {"Suggested model": 50, "Why": 0})
        suggestions.show_rows([Row(name, (name, why)) for name, why in SUGGESTIONS.items()])
        suggestions.picked.connect(self.name.setText)
        buttons = row(
            button("Choose a GGUF file…", actions.choose_model), self.load, self.unload, self.copy, None, self.use
        )
        fetching = (
            label("Download from Hugging Face", role="strong"),
            row((self.name, 1), self.download),
            self.progress,
            self.news,
        )
        holding(
            self,
            column(
                card(self.file, self.state, self.prefill, self.warnings, buttons),
                (card(*fetching, (suggestions, 1)), 1),
            ),
        )
        self.news.hide()
        self.progress.hide()
        self._installed = install.is_installed()
        controller.changed.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        status, path = self._controller.status, self._controller.options["model"]
        state = status.engine if status else EngineState()
        self._installed |= state.phase == "ready"
        self.file.setText(path or "Run Claude Code on a model of your own, which never reads the same prefix twice.")
        self.state.setText("\n".join(describe_model(state)))
        warnings = state.warnings if self._installed else [install.missing_engine()]
        show_text(self.warnings, "\n".join(warnings))
        self.copy.setVisible(any("pip install" in warning for warning in warnings))
        self.prefill.setVisible(state.prefill is not None)
        self.prefill.setValue(100 * state.prefill[0] // max(state.prefill[1], 1) if state.prefill else 0)
        self.load.setEnabled(bool(path) and state.phase != "loading")
        self.unload.setEnabled(state.phase in ("ready", "loading"))
        self.use.setEnabled(bool(path))

    def _start_or_pause(self) -> None:
        self._downloading = not self._downloading
        self.download.setText("Pause")
        self.download.setEnabled(self._downloading)
        if self._downloading:
            name, home = self.name.text(), self._controller.home
            show_text(self.news, "Asking Hugging Face…")
            self._controller.jobs.run(
                lambda: download_model(name, home.models, self._report), self._downloaded, self._ended
            )

    def _report(self, done: int, total: int) -> None:
        if not self._downloading:
            raise CachepinError("Paused. Download goes on from here.")
        if time.monotonic() - self._told > 0.2:
            self._told = time.monotonic()
            self._controller.jobs.on_gui_thread(self._show_progress, (done, total))

    def _show_progress(self, counts: tuple[int, int]) -> None:
        self.progress.show()
        self.progress.setValue(100 * counts[0] // max(counts[1], 1))
        show_text(self.news, f"{counts[0] / 2**20:,.0f} of {counts[1] / 2**20:,.0f} MB")

    def _downloaded(self, path: Path) -> None:
        self._actions.set_option("model", str(path))
        self._ended(f"Saved as {path}, and chosen.")

    def _ended(self, news: str) -> None:
        self._downloading = False
        self.download.setText("Download")
        self.download.setEnabled(True)
        self.progress.hide()
        show_text(self.news, news)
