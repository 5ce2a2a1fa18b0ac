"""One call's figures, and for a rebuild its cause, cost, advice and changed text."""

import time

from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from cachepin.analysis import words
from cachepin.analysis.advice import ADVICE
from cachepin.analysis.rebuilds import Rebuild
from cachepin.desktop.theme import colours
from cachepin.desktop.widgets import card, column, holding, label, named, row
from cachepin.ledger.reader import CallPoint


def describe_call(call: CallPoint) -> str:
    counts = {"read": call.read, "created": call.creation, "uncached": call.input, "output": call.output}
    if call.read is None and call.reusable is not None:
        counts = {"reusable (estimate)": call.reusable, "input": call.input, "output": call.output}
    parts = [
        time.strftime("%H:%M:%S", time.localtime(call.started)),
        *(f"{name} {words.tokens(n)}" for name, n in counts.items()),
    ]
    return " · ".join(parts + [f"first token {call.first_token or 0:.1f} s"] * (call.first_token is not None))


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if colour := {"+": colours().good, "-": colours().loss}.get(text[:1]):
            self.setFormat(0, len(text), QColor(colour))


class RebuildDetail(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.sentence, self.advice = label(role="strong"), label(), label(role="muted")
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The text that changed")
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.text.setMaximumHeight(110)
        self._colours = _DiffColours(self.text.document())
        holding(
            self,
            column(card(row((column(self.title, self.sentence, self.advice, None, spacing=3), 1), (self.text, 1)))),
        )
        self.hide()

    def show_rebuild(self, rebuild: Rebuild | None) -> None:
        self.setVisible(rebuild is not None)
        self.text.setVisible(bool(rebuild and rebuild.location and rebuild.lost_tokens))
        self.text.setPlainText("Looking for the changed text…")
        if rebuild:
            lost = (
                f"{'about ' * rebuild.estimated}{rebuild.lost_tokens:,} tokens lost ({rebuild.cost})"
                if rebuild.lost_tokens
                else "nothing lost"
            )
            self.title.setText(f"{rebuild.cause.label}{f' at {rebuild.location}' if rebuild.location else ''}: {lost}")
            self.sentence.setText(rebuild.sentence + " This is inferred, and not certain." * (not rebuild.certain))
            self.advice.setText(ADVICE[rebuild.cause])
