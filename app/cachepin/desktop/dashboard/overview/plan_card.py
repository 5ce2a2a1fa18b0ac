"""The plan's steps, each with its saving, and the one button that takes them."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtWidgets import QCheckBox, QWidget

from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, label, named, show_text
from cachepin.operations.set_up import SetUp
from cachepin.pricing import formatting
from cachepin.savings.steps import Plan, Step, StepName

_STEPS_THAT_SEND_REQUESTS = {StepName.KEEP_WARM, StepName.COMPACT}
_ABOUT_THE_PLAIN_FIX = (
    "cachepin mends the settings that cost you cache, and adds its companion to Claude Code. "
    "It spends nothing, and Undo takes it all back."
)


class StepRow(QWidget):
    def __init__(self, name: StepName) -> None:
        super().__init__()
        self.tick = named(QCheckBox(), name.replace("_", " "))
        self.tick.setChecked(True)
        self.tick.setEnabled(name is not StepName.LIFETIME)  # every fix chooses the better lifetime
        self.title = label()
        self.terms = label(role="muted")
        self.saving = label(role="strong", wrap=False)
        self.bad_case = label(role="muted", wrap=False)
        words = column(self.title, self.terms, SPACE, spacing=0)
        amounts = column(row(SPACE, self.saving), row(SPACE, self.bad_case), SPACE, spacing=0)
        holding(self, row(column(self.tick, SPACE), Stretch(words), amounts))

    def show_step(self, step: Step, plan: Plan, options: Mapping[str, Any]) -> None:
        self.tick.setAccessibleName(step.title)
        self.title.setText(step.title)
        self.terms.setText(_terms(step.name, options))
        self.saving.setText(f"Saves {_amount(step.saves_usd, plan)}")
        self.bad_case.setText(f"{_amount(step.saves_at_least_usd, plan)} in the bad case")


class PlanCard(QWidget):
    def __init__(self, controller: Controller, take_steps: Callable[[frozenset[StepName]], object]) -> None:
        super().__init__()
        self._controller = controller
        self._pays_per_token = False
        self._outdated_plan: Plan | None = None
        self.heading = label(role="heading")
        self.steps = {name: StepRow(name) for name in StepName}
        self.notes = Prose(role="muted")
        self.accept = button("Take these steps", lambda: take_steps(self._ticked()), role="primary")
        for step in self.steps.values():
            step.tick.toggled.connect(self.show_plan)
        last_line = row(column(self.accept, SPACE), Stretch(self.notes), spacing=12)
        holding(self, column(card(self.heading, *self.steps.values(), last_line, spacing=8)))
        controller.changed.connect(self.show_plan)
        self.show_plan()

    def show_billing(self, *, pays_per_token: bool) -> None:
        self._pays_per_token = pays_per_token
        self.show_plan()

    def hide_until_replayed(self) -> None:
        """After a click, the plan in hand would offer steps that have just been taken."""
        self._outdated_plan = self._controller.plan
        self.show_plan()

    def _ticked(self) -> frozenset[StepName]:
        plan = self._controller.plan
        return frozenset(step.name for step in (plan.steps if plan else ()) if self.steps[step.name].tick.isChecked())

    def show_plan(self) -> None:
        controller = self._controller
        plan = controller.plan
        set_up = controller.pulse.set_up
        if controller.demo or plan is None or plan is self._outdated_plan or set_up is None:
            self.hide()
            return
        self.setVisible(bool(plan.steps) or not set_up.can_undo)
        for name, step_row in self.steps.items():
            step = plan.step(name)
            step_row.setVisible(step is not None)
            if step:
                step_row.show_step(step, plan, controller.options)
        ticked = self._ticked()
        self.heading.setText("What to do, by a replay of your last 30 days" if plan.steps else "Set up cachepin")
        self.accept.setEnabled(bool(ticked) or not set_up.can_undo)
        if ticked or set_up.can_undo:
            self.accept.setText("Take this step" if len(ticked) == 1 else "Take these steps")
        else:
            self.accept.setText("Fix Claude Code cache")
        show_text(self.notes, " ".join(self._notes(plan, set_up)))

    def _notes(self, plan: Plan, set_up: SetUp) -> list[str]:
        if not plan.steps:
            return [_ABOUT_THE_PLAIN_FIX, *([plan.sentence] if plan.cost_usd else []), *plan.notes]
        if not self._ticked():
            return [_ABOUT_THE_PLAIN_FIX, *plan.notes]
        notes = ["It also mends Claude Code's settings and adds the companion. Undo takes it all back."]
        if self._ticked() & _STEPS_THAT_SEND_REQUESTS and not self._pays_per_token:
            notes.append(SUBSCRIPTION_TERMS)
        return [*notes, *set_up.companion_notes, *plan.notes]


def _amount(usd: float, plan: Plan) -> str:
    return f"{formatting.share(usd / plan.cost_usd)} of your use" if plan.is_subscriber else formatting.dollars(usd)


def _terms(name: StepName, options: Mapping[str, Any]) -> str:
    """What the user agrees to. The button asks no further question, so nothing may be left out here."""
    match name:
        case StepName.LIFETIME:
            return "This is part of every fix. Running sessions rebuild once."
        case StepName.KEEP_WARM:
            cap = formatting.dollars(options["keep_warm_daily_usd"])
            return f"Claude Code sends small requests with your credential, for at most {cap} a day."
        case StepName.COMPACT:
            cap = formatting.dollars(options["compact_daily_usd"])
            return f"A summary loses other details, and the effect on your work is not measured. At most {cap} a day."
        case StepName.LEAN_PROMPT:
            return "Every tool and skill stays within reach. It begins with your next new session."
        case StepName.NO_SUGGESTIONS:
            return "You give up the grey suggestion in the empty prompt box."
