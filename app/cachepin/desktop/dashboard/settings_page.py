"""Every option. Each field's kind and bounds come from the configuration's own types."""

from functools import partial
from typing import Any

import msgspec.inspect as types
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLineEdit, QWidget

from cachepin.config.configuration import Configuration
from cachepin.config.option_words import GROUPS
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets import Part, button, card, column, holding, label, named, row, scrolling
from cachepin.login import login_item

_KINDS = {field.name: field.type for field in types.type_info(Configuration).fields}  # type: ignore[attr-defined]
_FIELD_WIDTH = 130


class _Number(QDoubleSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change an option


class _Choice(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class SettingsPage(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self._controller, self._actions = controller, actions
        self.fields: dict[str, QWidget] = {}
        self.login = QCheckBox("Start at login")
        self.login.setEnabled(not controller.demo)
        self.login.clicked.connect(actions.start_at_login)
        tools = (
            button("Copy diagnostics", actions.copy_diagnostics),
            button("Delete recordings and disk cache", actions.clear_prompt_text),
        )
        extras: dict[str, list[Part]] = {"App": [self.login, column(*tools)]}
        cards = [
            card(
                label(group, role="strong"),
                *(self._entry(name, *texts) for name, texts in options.items()),
                *extras.get(group, ()),
                None,
                spacing=9,
            )
            for group, options in GROUPS.items()
        ]
        holding(self, column(scrolling(row(*((one, 1) for one in cards)))))
        controller.changed.connect(self._show_options)
        self._show_options()

    def _entry(self, name: str, title: str, help: str) -> Part:
        field = self.fields[name] = named(self._field(name, title), title)
        field.setAccessibleDescription(help)
        if not isinstance(field, QCheckBox):
            field.setFixedWidth(_FIELD_WIDTH)
        first: Part = field if isinstance(field, QCheckBox) else row((label(title), 1), field)
        return column(first, *([label(help, role="muted")] if help else []), spacing=1)

    def _field(self, name: str, title: str) -> QWidget:
        kind, change = _KINDS.get(name, types.BoolType()), partial(self._actions.set_option, name)
        if isinstance(kind, types.BoolType):
            box = QCheckBox(title)
            box.clicked.connect(lambda: self._actions.toggle(name, box.isChecked()))
            return box
        if isinstance(kind, types.LiteralType):
            choice = _Choice()
            choice.addItems(list(map(str, kind.values)))
            choice.textActivated.connect(change)
            return choice
        if isinstance(kind, types.StrType):
            line = QLineEdit()
            line.editingFinished.connect(lambda: change(line.text()))
            return line
        number = _Number(decimals=0, minimum=kind.ge, maximum=kind.le)
        number.setKeyboardTracking(False)
        number.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        number.valueChanged.connect(lambda value: change(int(value)))
        return number

    def _show_options(self) -> None:
        self.login.setChecked(login_item().is_on())
        for name, field in self.fields.items():
            value: Any = self._controller.options[name]
            with QSignalBlocker(field):
                if isinstance(field, QCheckBox):
                    field.setChecked(self._controller.is_on(name))
                elif isinstance(field, QComboBox):
                    field.setCurrentText(value)
                elif isinstance(field, QLineEdit) and not field.hasFocus():
                    field.setText(value)
                elif isinstance(field, QDoubleSpinBox) and not field.hasFocus():
                    field.setValue(value)
