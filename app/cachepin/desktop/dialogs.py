"""Messages and questions. None of them blocks, so the chart goes on behind them."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton

from cachepin.claude_code.plan import Plan
from cachepin.desktop.widgets import Part, button, card, column, holding, label, named, row

Choices = Mapping[str, Callable[[], object]]
open_dialogs: list[QDialog] = []
_WIDTH = 620


def _show(headline: str, parts: list[Part], choices: Choices, dismissal: str) -> QDialog:
    dialog = named(QDialog(), headline)

    def choose(action: Callable[[], object]) -> None:
        dialog.accept()
        action()

    buttons = [button(text, partial(choose, action)) for text, action in choices.items()]
    buttons.append(button(dismissal, dialog.reject))
    buttons[-1].setDefault(True)
    layout = column(label(headline, role="title"), *parts, None, row(None, *buttons), spacing=10)
    holding(dialog, layout, (18, 16, 18, 14)).setWindowTitle("cachepin")
    dialog.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
    buttons[-1].setFocus()  # so that a stray key undoes nothing
    dialog.ensurePolished()
    dialog.resize(_WIDTH, layout.totalHeightForWidth(_WIDTH))
    open_dialogs.append(dialog)
    dialog.finished.connect(lambda: open_dialogs.remove(dialog), Qt.ConnectionType.QueuedConnection)
    dialog.show()
    dialog.activateWindow()
    return dialog


def tell(headline: str, text: str = "", choices: Choices | None = None) -> QDialog:
    return _show(headline, [label(text)], choices or {}, "Cancel" if choices else "Close")


def ask_text(headline: str, text: str, answered: Callable[[str], object], otherwise: Choices) -> QDialog:
    field = named(QLineEdit(placeholderText="http://127.0.0.1:8080"), headline)
    dialog = _show(headline, [label(text), field], {"Go on": lambda: answered(field.text()), **otherwise}, "Cancel")
    dialog.findChildren(QPushButton)[0].setDefault(True)
    field.setFocus()
    return dialog


def show_plan(plan: Plan, undo: Callable[[], object]) -> QDialog:
    parts: list[Part] = [
        card(
            label(change.title, role="strong"),
            label(change.reason),
            label(f"Gain: {change.gain}"),
            *(label(f"In {path}", role="muted") for path in dict.fromkeys(edit.path for edit in change.edits)),
            spacing=3,
        )
        for change in plan.changes
    ]
    if not plan.changes:
        parts.append(label("No setting would gain you anything, so none was changed."))
    headline, choices = ("Done", {"Undo": undo}) if plan.changes else ("Nothing to change", {})
    return _show(headline, [*parts, *map(label, plan.notes)], choices, "Close")
