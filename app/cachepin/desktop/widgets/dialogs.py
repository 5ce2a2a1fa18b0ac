"""Messages and questions. None of them blocks, so the chart keeps moving behind them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QMargins, Qt
from PySide6.QtWidgets import QDialog, QFrame, QWidget

from cachepin.claude_code.changes.proposal import Change, Proposal
from cachepin.desktop.widgets.layouts import SPACE, Part, Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, named

Choices = Mapping[str, Callable[[], object]]
"""Each button's text, and what it does."""

open_dialogs: list[QDialog] = []
"""A dialog has no parent, so without this list Python would free it while it is open."""

_WIDTH = 620
_MARGINS = QMargins(18, 16, 18, 14)


def tell(headline: str, text: str = "", choices: Choices | None = None) -> QDialog:
    if choices:
        return _show(headline, [Prose(text)], choices, "Cancel")
    return _show(headline, [Prose(text)], {}, "Close")


def show_widget(headline: str, widget: QWidget) -> QDialog:
    return _show(headline, [Stretch(widget, 100)], {}, "Close")


def show_proposal(proposal: Proposal, undo: Callable[[], object]) -> QDialog:
    notes = [Prose(note) for note in proposal.notes]
    if not proposal.changes:
        if not proposal.leaves_something_out:
            notes.insert(0, Prose("No setting would gain you anything, so none was changed."))
        return _show("Nothing to change", notes, {}, "Close")
    cards = [_change_card(change) for change in proposal.changes]
    return _show("Done", [*cards, *notes], {"Undo": undo}, "Close")


def show_coming_changes(proposal: Proposal, apply: Callable[[], object]) -> QDialog:
    cards = [_change_card(change) for change in proposal.changes]
    return _show("Make these changes?", [Prose(proposal.all_warnings), *cards], {"Make the changes": apply}, "Cancel")


def _change_card(change: Change) -> QFrame:
    lines = [Prose(change.title, role="strong"), Prose(change.reason), Prose(f"Gain: {change.gain}")]
    paths = dict.fromkeys(edit.path for edit in change.edits)
    for path in paths:
        lines.append(Prose(f"In {path}", role="muted"))
    return card(*lines, spacing=3)


def _show(headline: str, parts: Sequence[Part], choices: Choices, dismissal: str) -> QDialog:
    dialog = named(QDialog(), headline)
    dialog.setWindowTitle("cachepin")
    dialog.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)

    def choose(action: Callable[[], object]) -> None:
        dialog.accept()
        action()

    buttons = [button(text, partial(choose, action)) for text, action in choices.items()]
    dismiss = button(dismissal, dialog.reject)
    dismiss.setDefault(True)
    layout = column(Prose(headline, role="title"), *parts, SPACE, row(SPACE, *buttons, dismiss), spacing=10)
    holding(dialog, layout, _MARGINS)
    dismiss.setFocus()  # so that a stray key press changes nothing

    dialog.ensurePolished()  # the height depends on the theme's fonts
    dialog.resize(_WIDTH, layout.totalHeightForWidth(_WIDTH))
    open_dialogs.append(dialog)
    dialog.finished.connect(lambda: open_dialogs.remove(dialog), Qt.ConnectionType.QueuedConnection)
    dialog.show()
    dialog.activateWindow()
    return dialog
