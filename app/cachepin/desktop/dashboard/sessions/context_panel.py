"""What a session's context costs, and what it is made of."""

from PySide6.QtWidgets import QWidget

from cachepin.desktop.dashboard.sessions.session_view import SessionView
from cachepin.desktop.widgets.layouts import card, column, holding
from cachepin.desktop.widgets.makers import label, show_text, tooltip
from cachepin.ledger.read.context import FixedPart
from cachepin.pricing import formatting
from cachepin.savings.context import ContextCost

_MOST_FIXED_PARTS = 5
_CENT = 0.01


class ContextPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.now = label(role="strong")
        self.payback = label()
        self.fixed = label(role="muted")
        holding(self, column(card(self.now, self.payback, self.fixed, spacing=2)))
        self.hide()

    def show_session(self, view: SessionView | None) -> None:
        context = view.context if view else None
        self.setVisible(context is not None)
        if view is None or context is None:
            return
        self.now.setText(_now(context))
        show_text(self.payback, _payback(context))
        parts = [_fixed_part(part, context) for part in view.fixed_parts]
        more = f", and {len(parts) - _MOST_FIXED_PARTS} more" if len(parts) > _MOST_FIXED_PARTS else ""
        show_text(
            self.fixed, f"In every request, about: {', '.join(parts[:_MOST_FIXED_PARTS])}{more}." if parts else ""
        )
        self.fixed.setToolTip(tooltip("\n".join(parts)))


def _now(context: ContextCost) -> str:
    size = f"Context: {formatting.short_tokens(context.tokens)} tokens"
    if context.peak > context.tokens:
        size += f", down from {formatting.short_tokens(context.peak)}"
    if context.turn_usd is None:
        return f"{size}."
    if context.turn_usd < _CENT:
        return f"{size}. A turn costs less than a cent."
    turn = formatting.dollars(context.turn_usd)
    return f"{size}. A turn costs about {turn}, {formatting.dollars(context.reading_usd)} of it to read that."


def _payback(context: ContextCost) -> str:
    if context.turn_usd is None:
        return ""
    if context.compacting_pays_after is None:
        return "It is too small for compacting to pay."
    return f"Compacting would pay back after about {formatting.counted(context.compacting_pays_after, 'request')}."


def _fixed_part(part: FixedPart, context: ContextCost) -> str:
    text = f"{part.name} {formatting.short_tokens(part.tokens)}"
    if context.reading_usd is None:
        return text
    return f"{text} ({formatting.dollars(100 * context.reading_usd * part.tokens / context.tokens)} per 100 turns)"
