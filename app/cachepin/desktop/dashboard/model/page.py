"""Choosing, loading and using a local model."""

from PySide6.QtWidgets import QProgressBar, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.model.engine_install import EngineInstall
from cachepin.desktop.dashboard.model.model_download import ModelDownload
from cachepin.desktop.widgets.layouts import SPACE, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, label, named, show_progress, show_text
from cachepin.engine.protocol import EngineState
from cachepin.engine.setup import install
from cachepin.operations.model_words import describe_model

_INVITATION = "Run Claude Code on a model of your own, which never reads the same prefix twice."


class ModelPage(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        self._engine_installed = install.is_installed()
        self.file = label(role="strong")
        self.state = Prose()
        self.warnings = Prose(role="warning")
        self.prefill = named(QProgressBar(), "Prefill progress")
        self.choose = button("Choose a GGUF file…", actions.choose_model)
        self.load = button("Load", actions.load_model)
        self.unload = button("Unload", actions.unload_model)
        self.install = EngineInstall(controller)
        self.use = button("Use the local model", actions.use_local_model, role="primary")
        self.download = ModelDownload(controller, actions)

        buttons = row(self.choose, self.load, self.unload, SPACE, self.use)
        model_card = card(self.file, self.state, self.prefill, self.warnings, self.install, buttons)
        holding(self, column(model_card, self.download, SPACE))
        controller.changed.connect(self._show_state)
        self.install.ended.connect(self._look_for_the_engine)
        self._show_state()

    def _look_for_the_engine(self) -> None:
        self._engine_installed = install.is_installed()
        self._show_state()

    def _show_state(self) -> None:
        engine = self._controller.engine
        path = self._controller.options["model"]
        self.file.setText(path or _INVITATION)
        self.state.setText("\n".join(describe_model(engine)))
        self._show_warnings(engine)
        if engine.prefill:
            done, total = engine.prefill
            show_progress(self.prefill, done, total)
        else:
            self.prefill.hide()
        self.load.setEnabled(bool(path) and engine.phase != "loading")
        self.unload.setEnabled(engine.phase in ("ready", "loading"))
        self.use.setEnabled(bool(path))

    def _show_warnings(self, engine: EngineState) -> None:
        if engine.phase == "ready":  # the user may have installed it since this page was made
            self._engine_installed = True
        warnings = engine.warnings if self._engine_installed else ["The engine is not installed yet."]
        show_text(self.warnings, "\n".join(warnings))
        wants_another = any(install.HOW in warning for warning in warnings)
        self.install.setVisible(wants_another or not self._engine_installed or bool(self.install.news.text()))
