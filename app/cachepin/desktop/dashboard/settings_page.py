"""Every option. Each field's kind and bounds come from the configuration's own types."""

from functools import partial
from typing import Any

import msgspec
import msgspec.inspect as types
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLayout, QLineEdit, QWidget

from cachepin.config.configuration import Configuration
from cachepin.config.option_words import GROUPS
from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.layouts import SPACE, Part, Stretch, card, column, holding, row, scrolling
from cachepin.desktop.widgets.makers import Prose, button, label, named
from cachepin.login import login_item

_FIELD_WIDTH = 130
_APP_GROUP = "App"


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
        self.login = QCheckBox("Start at login")
        self.login.setEnabled(not controller.demo)
        self.login.clicked.connect(actions.start_at_login)

        fixes, companion, app, model = map(self._group_card, GROUPS)
        holding(self, column(scrolling(row(Stretch(column(fixes, companion)), Stretch(app), Stretch(model)))))
        controller.changed.connect(self._show_options)
        self._show_options()

    def _group_card(self, group: str) -> QWidget:
        parts: list[Part] = [label(group, role="strong")]
        for name, (title, help_text) in GROUPS[group].items():
            parts.append(self._entry(name, title, help_text))
        if group == _APP_GROUP:
            diagnostics = button("Copy diagnostics", self._actions.copy_diagnostics)
            delete = button("Delete recordings and disk cache", self._actions.clear_prompt_text)
            folder = button("Add a Claude folder…", self._actions.add_claude_folder)
            status_line = button("Install the status line", self._actions.install_status_line)
            status_line.setEnabled(not self._controller.demo)
            parts += [self.login, column(folder, status_line, diagnostics, delete)]
        return card(*parts, SPACE, spacing=9)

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
            choice.addItems([str(value) for value in kind.values])
            choice.textActivated.connect(change)
            return choice
        if isinstance(kind, types.StrType):
            line = QLineEdit()
            line.editingFinished.connect(lambda: change(line.text()))
            return line
        number = _NumberField(decimals=2 if isinstance(kind, types.FloatType) else 0, minimum=kind.ge, maximum=kind.le)
        number.setKeyboardTracking(False)  # or each digit would be saved as it is typed
        number.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        number.valueChanged.connect(lambda value: change(value if number.decimals() else int(value)))
        return number

    def _show_options(self) -> None:
        self.login.setChecked(login_item().is_on())
        for name, field in self.fields.items():
            with QSignalBlocker(field):
                self._show_option(name, field)

    def _show_option(self, name: str, field: QWidget) -> None:
        value = self._controller.options[name]
        being_edited = field.hasFocus()
        if isinstance(field, QCheckBox):
            field.setChecked(self._controller.is_on(name))
        elif isinstance(field, QComboBox):
            field.setCurrentText(value)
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
