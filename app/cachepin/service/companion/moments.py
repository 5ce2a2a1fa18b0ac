"""The moments at which the user is about to pay for a rebuild, each with the ways on and their prices."""

import time

from cachepin.messages.models import claude_model
from cachepin.messages.versions import is_between
from cachepin.pricing import formatting
from cachepin.savings.actions.compact import COMPACT, tokens_saved
from cachepin.service.companion.caches import SPEED
from cachepin.service.companion.protocol import Effect, HoldQuestion, Menu, SwitchQuestion, Way
from cachepin.service.companion.session_view import SessionView

HELD = "cachepin held this prompt once. Press Enter to send it."
_FAMILY_WITH_FAST_MODE = "opus"


def on_an_expired_cache(view: SessionView, *, may_compact: bool) -> Menu | None:
    if not view.is_costly or not view.has_expired:
        return None
    ways = [Way(f"Go on: {view.going_on}", Effect.GO_ON)]
    report = view.report
    can_compact = report.readiness is not None and is_between(report.client, COMPACT.first_client, "999")
    if may_compact and can_compact and tokens_saved(view.state) > 0:
        ways.append(Way(f"Compact first: {view.compacting}", Effect.COMPACT))
    ways.append(Way(f"Start afresh: {view.starting_afresh}", Effect.CLEAR))
    idle_for = formatting.duration(view.state.waited)
    return Menu(f"After {idle_for}, this conversation's cache has expired. The next prompt rebuilds it.", ways)


def was_held_already(view: SessionView, question: HoldQuestion) -> bool:
    last_request = time.time() - view.state.waited / SPEED
    return (question.held_at or 0) / 1000 > last_request


def before_a_switch(view: SessionView, question: SwitchQuestion) -> Menu | None:
    if not view.is_costly:
        return None
    current = claude_model(view.report.choices.model)
    if question.model is None:
        # From any other family, the client first changes the model, and we are asked again with its name.
        stays = current is not None and current.family == _FAMILY_WITH_FAST_MODE
        is_new = not view.report.choices.fast and not view.state.fast
        return _switch(view, "Fast mode", view.report.choices.model, fast=True) if stays and is_new else None
    target = claude_model(question.model)
    loses_nothing = view.is_given_up or view.has_expired or target == claude_model(view.cache.model)
    if target is None or (loses_nothing and not question.fast):
        return None
    fast = question.fast or (view.state.fast and target.family == _FAMILY_WITH_FAST_MODE)
    return _switch(view, f"{target.api_name} in fast mode" if fast else target.api_name, question.model, fast=fast)


def _switch(view: SessionView, name: str, model: str, *, fast: bool) -> Menu:
    rates = view.rates_with(model, fast=fast)
    switching = f"rebuilds {view.rebuild_at(rates)}"
    if rates is not None:
        switching += f", then each request reads them for {formatting.dollars(rates.cost(read=view.state.tokens))}"
    ways = [Way(f"Switch: {switching}", Effect.GO_ON), Way(f"Stay: {view.going_on}", Effect.STOP)]
    reading = view.price(view.state.rates.cost(read=view.state.tokens))
    brief = f"Yes rebuilds {view.rebuild_at(rates)}. No reads them from the cache{reading}."
    return Menu(f"{name} cannot use this conversation's cache.", ways, brief)
