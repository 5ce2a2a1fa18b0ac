"""Saves what the dashboard shows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from PySide6.QtWidgets import QFileDialog, QWidget

from cachepin.desktop.widgets.dialogs import tell
from cachepin.desktop.widgets.labelled import Labelled
from cachepin.ledger.read.csv_tables import rebuild_rows, report_rows, write_csv
from cachepin.usage.report import Report


class Export(Labelled):
    SESSIONS = "Sessions as CSV…"
    REBUILDS = "Rebuilds as CSV…"
    EVERYTHING = "Everything as JSON…"
    PICTURE = "This view as PNG…"


_SUGGESTED_NAMES = {
    Export.SESSIONS: "cachepin-sessions.csv",
    Export.REBUILDS: "cachepin-rebuilds.csv",
    Export.EVERYTHING: "cachepin.json",
    Export.PICTURE: "cachepin.png",
}


def export(kind: Export, window: QWidget, report: Report) -> None:
    """Asks where to save it, and saves it there."""
    suggested = _SUGGESTED_NAMES[kind]
    chosen, _ = QFileDialog.getSaveFileName(window, "Export", suggested, f"*{Path(suggested).suffix}")
    if not chosen:
        return
    try:
        _save(kind, Path(chosen), window, report)
    except OSError as error:
        tell("That did not work", f"{chosen} cannot be written: {error.strerror or error}.")


def _save(kind: Export, path: Path, window: QWidget, report: Report) -> None:
    match kind:
        case Export.SESSIONS:
            _save_csv(path, *report_rows(report))
        case Export.REBUILDS:
            _save_csv(path, *rebuild_rows(report.rebuilds))
        case Export.EVERYTHING:
            _save_json(path, report)
        case Export.PICTURE:
            _save_picture(path, window)


def _save_csv(path: Path, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # The byte order mark tells spreadsheets that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv(file, headers, rows)


def _save_json(path: Path, report: Report) -> None:
    everything = report.as_json()
    everything["misses"] = [rebuild.as_json() for rebuild in report.rebuilds]  # the name that scripts know
    path.write_bytes(msgspec.json.format(msgspec.json.encode(everything)))


def _save_picture(path: Path, window: QWidget) -> None:
    saved = window.grab().save(str(path), "PNG")
    if not saved:  # Qt does not say why
        raise OSError("check the folder and the free space")
