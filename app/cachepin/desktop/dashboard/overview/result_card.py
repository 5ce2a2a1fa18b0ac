"""What the click has changed, and later what that has saved."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from cachepin.claude_code.changes.proposal import Change, Proposal
from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, label, show_text


class ResultCard(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        self._summary: Summary | None = None
        self._click: Proposal | None = None
        """The last one in this window, until it is undone."""
        self._was_set_up = False
        self.heading = label(role="heading")
        self._changes_column = column(spacing=6)
        self.changes = holding(QWidget(), self._changes_column)
        self.switched_on = label()
        self.receipts = Prose()
        self.notes = Prose(role="muted")
        self.undo = button("Undo", actions.undo)
        heading = row(Stretch(self.heading), self.undo)
        holding(self, column(card(heading, self.changes, self.switched_on, self.receipts, self.notes)))
        controller.changed.connect(self._show)
        self._show()

    def show_click(self, click: Proposal) -> None:
        self._click = click
        for old in self.changes.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old.hide()
            old.deleteLater()
        for change in click.changes:
            self._changes_column.addWidget(_change_row(change))
        self._show()

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        self._show()

    def _show(self) -> None:
        set_up = self._controller.pulse.set_up
        is_set_up = bool(set_up and set_up.can_undo) and not self._controller.demo
        if self._was_set_up and not is_set_up:
            self._click = None
        self._was_set_up = is_set_up
        receipts = [receipt.sentence for receipt in self._summary.receipts] if self._summary else []
        self.setVisible(is_set_up or self._click is not None or bool(receipts))
        self.undo.setVisible(is_set_up)
        show_text(self.receipts, "\n".join(receipts))
        self.changes.setVisible(bool(self._click and self._click.changes))
        if self._click:
            self._show_changes(self._click)
        else:
            self._show_what_is_on(is_set_up)

    def _show_changes(self, click: Proposal) -> None:
        self.heading.setText("What changed" if click.changes else "Nothing to change")
        self.switched_on.hide()
        notes = list(click.notes)
        if not click.changes and not click.leaves_something_out:
            notes.insert(0, "No setting would gain you anything, so none was changed.")
        show_text(self.notes, "\n".join(notes))

    def _show_what_is_on(self, is_set_up: bool) -> None:
        options = self._controller.options
        is_on = {
            "Fixing requests on their way": self._controller.relaying and not self._controller.claude_answers,
            "Keeping caches warm": options["keep_warm"],
            "Compacting between turns": options["compact"] == "auto",
            "Loading tools and skills on demand": options["lean_prompt"],
        }
        self.heading.setText("What cachepin does for you" if is_set_up else "What cachepin has saved")
        show_text(self.switched_on, "     ".join(f"✓ {title}" for title, on in is_on.items() if on))
        comparison = self._summary.before_and_after if self._summary else None
        set_up = self._controller.pulse.set_up
        limitations = set_up.companion_notes if set_up and is_set_up else []
        lines = comparison.lines if comparison and comparison.after.requests else []
        show_text(self.notes, " ".join([*limitations, *lines]) or "What it saves will be shown here.")


def _change_row(change: Change) -> QWidget:
    words = column(Prose(change.title), Prose(f"Gain: {change.gain}", role="muted"), spacing=0)
    return holding(QWidget(), row(column(label("✓", role="strong", wrap=False), SPACE), Stretch(words)))
