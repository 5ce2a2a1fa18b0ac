"""The window's first sentence: what needs the user, or else what cachepin has saved or would save."""

from typing import NamedTuple

from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.summary import Summary
from cachepin.pricing import formatting
from cachepin.savings.receipts import Receipt

_CENT = 0.01


class Headline(NamedTuple):
    sentence: str
    needs_the_user: bool = False


def headline(controller: Controller, summary: Summary | None) -> Headline:
    _, state = controller.health
    if controller.demo:
        return Headline(state)
    if controller.attention:
        return Headline(controller.attention.sentence, needs_the_user=True)
    if controller.status is None or controller.status.importing is not None or summary is None:
        return Headline(state)
    return Headline(_saved(summary.receipts, summary.subscriber) or _prospect(controller, summary))


def _saved(receipts: list[Receipt], subscriber: bool) -> str | None:
    saved = sum(receipt.saved_usd or 0 for receipt in receipts)
    if abs(saved) < _CENT:
        return None
    amount = formatting.dollars(abs(saved))
    if subscriber:
        amount += " of use at list prices"
    if saved < 0:
        return f"So far, cachepin has cost you about {amount} more than it has saved."
    return f"cachepin has saved you about {amount} so far."


def _prospect(controller: Controller, summary: Summary) -> str:
    set_up = controller.pulse.set_up
    plan = controller.plan
    totals = summary.report.totals
    if set_up and set_up.can_undo:
        return "cachepin is set up."
    if not summary.has_history:
        return "No requests yet."
    if plan is None:
        return "Looking for what you could save…"
    if plan.steps:
        whole = "" if plan.is_subscriber else f" of {formatting.dollars(plan.cost_usd)}"
        return f"You could have saved about {plan.amount(plan.saves_usd)}{whole} (simulated)."
    if totals.rebuilds and not plan.cost_usd:
        return f"{formatting.counted(totals.rebuilds, 'rebuild')} lost you {figures.lost(totals)} in this period."
    return "Nothing needs your attention."
