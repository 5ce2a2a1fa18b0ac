"""The options that concern the user. Each field's kind and bounds come from the configuration's own types."""

from functools import partial
from typing import Any

import msgspec
import msgspec.inspect as types
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLayout, QLineEdit, QWidget

from cachepin.config import option_words as words
from cachepin.config.configuration import Configuration
from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import SPACE, Part, Stretch, card, column, holding, row, scrolling
from cachepin.desktop.widgets.makers import Prose, button, label, named
from cachepin.login import login_item
from cachepin.servers.server import Answers

_FIELD_WIDTH = 150
_BUDGETS = ("daily_budget_usd", "monthly_budget_usd")


class _NumberField(QDoubleSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change an option


class _ListField(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change an option


class SettingsPage(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        self.fields: dict[str, QWidget] = {}
        self._entries: dict[str, QWidget] = {}
        self._is_subscriber = False
        self.show_all = QCheckBox("Show the options that do not concern my set-up")
        self.login = QCheckBox("Start at login")
        self.login.setEnabled(not controller.demo)
        self.login.clicked.connect(actions.start_at_login)

        self._cards = {group: self._group_card(group) for group in words.GROUPS}
        left = [self._cards[group] for group in (words.FOR_CLAUDE, words.FOR_OTHER_SERVERS, words.FOR_THE_LOCAL_MODEL)]
        right = [self._cards[group] for group in (words.FOR_WARNINGS, words.FOR_THE_APP)]
        columns = row(Stretch(column(*left, self.show_all, SPACE)), Stretch(column(*right, SPACE)))
        holding(self, column(scrolling(columns)))
        self.show_all.toggled.connect(self._show_options)
        controller.changed.connect(self._show_options)
        self._show_options()

    def show_summary(self, summary: Summary) -> None:
        self._is_subscriber = summary.subscriber
        self._show_options()

    def _group_card(self, group: str) -> QWidget:
        parts: list[Part] = [label(group, role="heading")]
        for name, (title, help_text) in words.GROUPS[group].items():
            self._entries[name] = holding(QWidget(), self._entry(name, title, help_text))
            parts.append(self._entries[name])
        if group == words.FOR_THE_APP:
            diagnostics = button("Copy diagnostics", self._actions.copy_diagnostics)
            delete = button("Delete recordings and disk cache", self._actions.clear_prompt_text)
            folder = button("Add a Claude folder…", self._actions.add_claude_folder)
            status_line = button("Install the status line", self._actions.install_status_line)
            status_line.setEnabled(not self._controller.demo)
            parts += [self.login, row(folder, status_line, SPACE), row(diagnostics, delete, SPACE)]
        return card(*parts, spacing=9)

    def _entry(self, name: str, title: str, help_text: str) -> QLayout:
        field = named(self._field(name, title), title)
        field.setAccessibleDescription(help_text)
        self.fields[name] = field

        lines: list[Part] = []
        if isinstance(field, QCheckBox):  # it shows its own title
            lines.append(field)
        else:
            field.setFixedWidth(_FIELD_WIDTH)
            lines.append(row(Stretch(label(title)), field))
        if help_text:
            lines.append(Prose(help_text, role="muted"))
        return column(*lines, spacing=1)

    def _field(self, name: str, title: str) -> QWidget:
        kind = _type_of(name)
        change = partial(self._actions.set_option, name)
        if isinstance(kind, types.BoolType):
            box = QCheckBox(title)
            box.clicked.connect(lambda: self._actions.toggle(name, box.isChecked()))
            return box
        if isinstance(kind, types.LiteralType):
            choice = _ListField()
            for value in kind.values:
                choice.addItem(words.VALUE_WORDS.get(str(value), str(value)), value)
            choice.activated.connect(lambda index: change(choice.itemData(index)))
            return choice
        if isinstance(kind, types.StrType):
            line = QLineEdit()
            line.editingFinished.connect(lambda: change(line.text()))
            return line
        number = _NumberField(decimals=2 if isinstance(kind, types.FloatType) else 0, minimum=kind.ge, maximum=kind.le)
        number.setSpecialValueText(words.LOWEST_VALUE_WORDS.get(name, ""))
        number.setPrefix("$" if name.endswith("_usd") else "")
        number.setSuffix(f" {words.UNITS[name]}" if name in words.UNITS else "")
        number.setGroupSeparatorShown(name in words.UNITS)
        number.setKeyboardTracking(False)  # or each digit would be saved as it is typed
        number.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        number.valueChanged.connect(lambda value: change(value if number.decimals() else int(value)))
        return number

    def _show_options(self) -> None:
        self.login.setChecked(login_item().is_on())
        for name, field in self.fields.items():
            with QSignalBlocker(field):
                self._show_option(name, field)
        for group, group_card in self._cards.items():
            group_card.setVisible(self.show_all.isChecked() or self._concerns_the_user(group))
        for name in _BUDGETS:  # a plan's use counts against no budget
            is_of_use = bool(self._controller.options[name]) or not self._is_subscriber
            self._entries[name].setVisible(self.show_all.isChecked() or is_of_use)

    def _concerns_the_user(self, group: str) -> bool:
        controller = self._controller
        set_up = controller.pulse.set_up
        if group == words.FOR_THE_LOCAL_MODEL:
            return bool(controller.options["model"])
        if group == words.FOR_OTHER_SERVERS:
            uses_others = set_up is not None and (bool(set_up.others_in_use) or not controller.claude_answers)
            return uses_others or controller.relaying
        if group == words.FOR_CLAUDE:
            server = set_up.routing.server if set_up and set_up.routing else None
            never_claude = server is not None and server.answers is Answers.ANOTHER_MODEL
            is_in_use = controller.options["keep_warm"] or controller.options["lean_prompt"]
            return is_in_use or controller.options["compact"] == "auto" or not never_claude
        return True

    def _show_option(self, name: str, field: QWidget) -> None:
        value = self._controller.options[name]
        being_edited = field.hasFocus()
        if isinstance(field, QCheckBox):
            field.setChecked(self._controller.is_on(name))
        elif isinstance(field, QComboBox):
            field.setCurrentIndex(field.findData(value))
        elif isinstance(field, QLineEdit) and not being_edited:
            field.setText(value)
        elif isinstance(field, QDoubleSpinBox) and not being_edited:
            field.setValue(value)


def _type_of(option: str) -> Any:
    """As msgspec describes it."""
    for field in msgspec.structs.fields(Configuration):
        if field.name == option:
            return types.type_info(field.type)
    return types.BoolType()  # a fix has no field of its own, and is on or off
