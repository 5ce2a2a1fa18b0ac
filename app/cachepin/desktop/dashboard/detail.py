"""One call's figures, and for a rebuild its cause, cost, advice and changed text."""

import time

from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from cachepin.analysis import words
from cachepin.analysis.causes import Evidence
from cachepin.analysis.rebuilds import Rebuild
from cachepin.desktop.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.theme import colours
from cachepin.desktop.widgets import label, named
from cachepin.ledger.reader import CallPoint

_TEXT_HEIGHT = 110  # a few lines, so that the chart keeps most of the page


def describe_call(call: CallPoint) -> str:
    parts = [time.strftime("%H:%M:%S", time.localtime(call.started))]
    if call.refresh:
        parts.append("keep-warm refresh")
    if call.read is None and call.reusable is not None:
        parts.append(f"reusable (estimate) {words.tokens(call.reusable)}")
        parts.append(f"input {words.tokens(call.input)}")
    else:
        parts.append(f"read {words.tokens(call.read)}")
        parts.append(f"created {words.tokens(call.creation)}")
        parts.append(f"uncached {words.tokens(call.input)}")
    parts.append(f"output {words.tokens(call.output)}")
    if call.first_token is not None:
        parts.append(f"first token {call.first_token:.1f} s")
    return " · ".join(parts)


class _DiffColours(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if text.startswith("+"):
            self.setFormat(0, len(text), QColor(colours().good))
        elif text.startswith("-"):
            self.setFormat(0, len(text), QColor(colours().loss))


class RebuildDetail(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = label(role="strong")
        self.sentence = label()
        self.advice = label(role="muted")
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The text that changed")
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.text.setMaximumHeight(_TEXT_HEIGHT)
        self._diff_colours = _DiffColours(self.text.document())

        explanation = column(self.title, self.sentence, self.advice, SPACE, spacing=3)
        side_by_side = row(Stretch(explanation), Stretch(self.text))
        holding(self, column(card(side_by_side)))
        self.hide()

    def show_rebuild(self, rebuild: Rebuild | None) -> None:
        if rebuild is None:
            self.hide()
            return
        self.show()
        self.text.setVisible(bool(rebuild.location and rebuild.lost_tokens))
        self.text.setPlainText("Looking for the changed text…")
        self.title.setText(_title(rebuild))
        sentence = f"{rebuild.sentence} {rebuild.evidence.sentence}"
        if not rebuild.certain and rebuild.evidence is not Evidence.CORRELATION:
            sentence += " It is inferred, and not certain."
        self.sentence.setText(sentence)
        self.advice.setText(rebuild.advice.text)


def _title(rebuild: Rebuild) -> str:
    cause = rebuild.cause.label
    if rebuild.location:
        cause += f" at {rebuild.location}"
    if not rebuild.lost_tokens:
        return f"{cause}: nothing lost"
    tokens = f"{rebuild.lost_tokens:,}"
    if rebuild.estimated:
        tokens = f"about {tokens}"
    return f"{cause}: {tokens} tokens lost ({rebuild.cost})"
