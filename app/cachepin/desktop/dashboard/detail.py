"""One call's figures, and for a rebuild its cause, cost, advice and changed text."""

import time
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QFontDatabase, QSyntaxHighlighter
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.dialogs import show_widget
from cachepin.desktop.widgets.layouts import Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, label, named
from cachepin.desktop.widgets.theme import colours
from cachepin.diagnosis.causes import Evidence
from cachepin.ledger.read.reader import CallPoint
from cachepin.operations.changed_text import GONE, NOTHING_CHANGED, find_changed_text
from cachepin.pricing import formatting
from cachepin.usage.rebuilds import Rebuild

_ENLARGED_SIZE = QSize(900, 480)
_LOWEST_TEXT = 140


def describe_call(call: CallPoint) -> str:
    parts = [time.strftime("%H:%M:%S", time.localtime(call.started))]
    if call.refresh:
        parts.append("keep-warm refresh")
    if call.input is not None:
        parts.append(f"context {formatting.short_tokens(call.input + (call.read or 0) + (call.creation or 0))}")
    if call.read is None and call.reusable is not None:
        parts.append(f"reusable (estimate) {formatting.tokens(call.reusable)}")
        parts.append(f"input {formatting.tokens(call.input)}")
    else:
        parts.append(f"read {formatting.tokens(call.read)}")
        parts.append(f"created {formatting.tokens(call.creation)}")
        parts.append(f"uncached {formatting.tokens(call.input)}")
    parts.append(f"output {formatting.tokens(call.output)}")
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
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._shown: Rebuild | None = None
        self.title = label(role="strong")
        self.sentence = label()
        self.advice = Prose(role="muted")
        self.text = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The text that changed")
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.text.setMinimumHeight(_LOWEST_TEXT)
        self._diff_colours = _DiffColours(self.text.document())
        self.enlarge = button("Enlarge the text", self._enlarge)

        heading = row(Stretch(self.title), self.enlarge)
        holding(self, column(card(heading, self.sentence, self.advice, Stretch(self.text), spacing=3)))
        self.hide()

    def _enlarge(self) -> None:
        text = named(QPlainTextEdit(self.text.toPlainText(), readOnly=True), "The text that changed")
        text.setFont(self.text.font())
        text.setMinimumSize(_ENLARGED_SIZE)
        _DiffColours(text.document())
        show_widget(self.title.text(), text)

    def _show_text(self, rebuild: Rebuild, text: str) -> None:
        if rebuild is self._shown and text not in (GONE, NOTHING_CHANGED):
            self.text.setPlainText(text)
            self.text.show()
            self.enlarge.show()

    def show_rebuild(self, rebuild: Rebuild | None) -> None:
        self.setVisible(rebuild is not None)
        if rebuild == self._shown:
            return
        self._shown = rebuild
        if rebuild is None:
            return
        self.text.hide()
        self.enlarge.hide()
        if rebuild.location and rebuild.lost_tokens:
            show = partial(self._show_text, rebuild)
            self._controller.jobs.run(partial(find_changed_text, self._controller.home, rebuild.id), show, show)
        self.title.setText(_title(rebuild))
        sentence = f"{rebuild.sentence} {rebuild.evidence.sentence}"
        if not rebuild.certain and rebuild.evidence is not Evidence.CORRELATION:
            sentence += " It is inferred, and not certain."
        self.sentence.setText(sentence)
        self.advice.setText(rebuild.advice)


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
