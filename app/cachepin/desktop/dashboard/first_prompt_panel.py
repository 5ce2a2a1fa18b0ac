"""What each project's first prompt holds. It loads its own figures, and only while it can be seen."""

from collections.abc import Iterator

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.refresher import Refresher
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding
from cachepin.desktop.widgets.makers import label, named, show_text
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.ledger.read.first_prompt_costs import read_first_prompts
from cachepin.ledger.read.history_summary import start_of_the_latest_days
from cachepin.ledger.read.reader import read_ledger
from cachepin.usage.first_prompt import FirstPrompt, FirstPrompts, Part

_MOST_ADVICE = 4
_SHORTEST_PROJECT_CHOICE = 20
_COLUMNS = (
    Column("Part"),
    Column("Tokens", 10, figures=True),
    Column("Cost in 30 days", 15, figures=True),
    Column("Last used here", 15, figures=True),
)


class FirstPromptPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._home = controller.home
        self._projects: dict[str, FirstPrompt] = {}
        self.project = named(QComboBox(minimumContentsLength=_SHORTEST_PROJECT_CHOICE), "Project")
        self.project.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.headline = label(role="strong")
        self.advice = label()
        self.parts = Table("Parts of the first prompt", _COLUMNS, nested=True)
        self.caveat = label(role="muted")
        answer = card(self.headline, self.advice, spacing=4)
        holding(self, column(self.project, answer, Stretch(self.parts, 1000), self.caveat, SPACE))

        self._refresh = Refresher(controller.jobs, self._load, self._show_projects, self.headline.setText)
        self.project.activated.connect(self._show_project)
        controller.ledger_changed.connect(self._reload)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def _reload(self) -> None:
        if self.isVisible() and not self.window().isMinimized():
            self._refresh()

    def _load(self) -> FirstPrompts:
        with read_ledger(self._home) as ledger:
            return read_first_prompts(ledger, start_of_the_latest_days(ledger))

    def _show_projects(self, found: FirstPrompts) -> None:
        projects = {one.project: one for one in found.projects}
        if projects.keys() != self._projects.keys():
            chosen = self.project.currentText()
            self.project.clear()
            self.project.addItems(list(projects))
            self.project.setCurrentText(chosen)
        self._projects = projects
        self.project.setVisible(bool(projects))
        show_text(self.caveat, found.caveat if projects else "")
        self._show_project()

    def _show_project(self) -> None:
        prompt = self._projects.get(self.project.currentText())
        advice = prompt.advice[:_MOST_ADVICE] if prompt else []
        self.headline.setText(prompt.headline if prompt else "No project on this machine has had a request yet.")
        show_text(self.advice, "\n".join(one.sentence for one in advice))
        rows = list(_rows(prompt)) if prompt else []
        self.parts.show_rows(rows)
        self.parts.setMaximumHeight(self.parts.height_of(len(rows)))
        self.parts.setVisible(bool(rows))


def _rows(prompt: FirstPrompt) -> Iterator[Row]:
    for part in prompt.parts:
        yield _row(part)
        for skill in part.skills:
            yield _row(skill)._replace(parent=(part.kind, part.name))


def _row(part: Part) -> Row:
    return Row((part.kind, part.name), (part.label, part.size, part.cost, part.last_use))
