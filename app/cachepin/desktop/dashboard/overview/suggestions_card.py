"""What to do now, each with its gain and its button."""

import time
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, elided_label, label, show_text
from cachepin.ledger.read.suggestions import Suggestions
from cachepin.savings.suggestions import Means, Suggestion

_MOST_SUGGESTIONS = 3
_BUTTON_WIDTH = 110
_BUTTONS = {
    Means.THE_FIX: "Fix",
    Means.KEEP_WARM: "Keep warm…",
    Means.SEE_THE_REBUILDS: "See rebuilds",
    Means.SEE_THE_SESSIONS: "See sessions",
}


class _Line(QWidget):
    suggestion: Suggestion

    def __init__(self, follow: Callable[[Suggestion], object]) -> None:
        super().__init__()
        self.title = elided_label(role="strong")
        self.text = Prose(role="muted")
        self.button = button(_BUTTONS[Means.THE_FIX], lambda: follow(self.suggestion))
        self.button.setMinimumWidth(_BUTTON_WIDTH)
        holding(self, row(Stretch(column(self.title, self.text, spacing=0)), self.button))
        self.hide()

    def show_suggestion(self, suggestion: Suggestion) -> None:
        self.suggestion = suggestion
        self.title.setText(f"{suggestion.title}: {suggestion.gain}")
        self.text.setText(suggestion.text)
        self.button.setText(_BUTTONS[suggestion.means])
        self.button.setAccessibleDescription(suggestion.title)
        self.show()


class SuggestionsCard(QWidget):
    def __init__(self, follow: Callable[[Suggestion], object]) -> None:
        super().__init__()
        self.heading = label("What to do, and what it would have saved", role="strong")
        self.lines = [_Line(follow) for _ in range(_MOST_SUGGESTIONS)]
        self.note = label(role="muted")
        holding(self, column(card(self.heading, *self.lines, self.note, SPACE)))

    def show_waiting(self) -> None:
        for line in self.lines:
            line.hide()
        show_text(self.note, "Replaying your history…")

    def show_suggestions(self, suggestions: Suggestions) -> None:
        for line in self.lines[len(suggestions.best_first) :]:
            line.hide()
        for line, suggestion in zip(self.lines, suggestions.best_first, strict=False):
            line.show_suggestion(suggestion)
        note = "" if suggestions.best_first else "Nothing: no change is known that would have saved anything."
        if suggestions.only_since:
            note += time.strftime(
                " Only requests since %Y-%m-%d were replayed.", time.localtime(suggestions.only_since)
            )
        show_text(self.note, note.strip())

    def show_failure(self, why: str) -> None:
        show_text(self.note, why)
