"""The plan's steps, each with its saving, and the one button that accepts them."""

from PySide6.QtWidgets import QCheckBox, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import SPACE, card, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, label, show_text
from cachepin.savings.steps import StepName

_WIDTH_OF_A_TICK = 22


class PlanCard(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        self.heading = Prose(role="strong")
        self.steps = {name: QCheckBox() for name in StepName}
        self.savings = {name: label(role="muted") for name in StepName}
        self.notes = Prose(role="muted")
        self.accept = button("Take these steps…", lambda: actions.offer_steps(self._ticked()), role="primary")
        lines: list[QWidget] = []
        for name, box in self.steps.items():
            box.setChecked(True)
            box.toggled.connect(self.show_plan)
            self.savings[name].setIndent(_WIDTH_OF_A_TICK)
            lines += [box, self.savings[name]]
        holding(self, column(card(self.heading, *lines, self.notes, row(self.accept, SPACE), spacing=3)))
        controller.changed.connect(self.show_plan)
        self.show_plan()

    def _ticked(self) -> frozenset[StepName]:
        plan = self._controller.plan
        return frozenset(step.name for step in (plan.steps if plan else ()) if self.steps[step.name].isChecked())

    def show_plan(self) -> None:
        plan = self._controller.plan
        self.heading.setText(plan.sentence if plan else "Replaying your history…")
        for name, box in self.steps.items():
            step = plan.step(name) if plan else None
            box.setVisible(step is not None)
            box.setText(step.title if step else "")
            show_text(self.savings[name], f"Saves {plan.saving_of(step)}" if plan and step else "")
        show_text(self.notes, " ".join(plan.notes) if plan else "")
        self.accept.setVisible(bool(plan and plan.steps))
        self.accept.setEnabled(bool(self._ticked()))
