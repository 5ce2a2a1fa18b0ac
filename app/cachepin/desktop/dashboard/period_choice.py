"""The control for the period."""

from datetime import date

from PySide6.QtCore import QDate, Signal
from PySide6.QtWidgets import QDateEdit, QWidget

from cachepin.desktop.dashboard.period import Period
from cachepin.desktop.widgets.layouts import holding, row
from cachepin.desktop.widgets.makers import Choice, named
from cachepin.usage.coverage import Days

_FIRST_DAY = QDate(2020, 1, 1)


class PeriodChoice(QWidget):
    changed = Signal()

    def __init__(self, initial: Period) -> None:
        super().__init__()
        self.kind = Choice("Period", initial)
        self.first = self._date_field("First day", QDate.currentDate().addDays(-6))
        self.last = self._date_field("Last day", QDate.currentDate())
        holding(self, row(self.kind, self.first, self.last, spacing=4))
        self.kind.currentIndexChanged.connect(self._kind_changed)

    def _date_field(self, name: str, day: QDate) -> QDateEdit:
        field = named(QDateEdit(day), name)
        field.setCalendarPopup(True)
        field.setDisplayFormat("yyyy-MM-dd")
        field.setMinimumDate(_FIRST_DAY)
        field.dateChanged.connect(self.changed)
        field.hide()
        return field

    def _kind_changed(self) -> None:
        for field in (self.first, self.last):
            field.setVisible(self.kind.chosen is Period.CHOSEN)
        self.changed.emit()

    @property
    def chosen_days(self) -> Days:
        days = [date.fromisoformat(field.date().toString("yyyy-MM-dd")) for field in (self.first, self.last)]
        return Days(min(days), max(days))
