"""Saves what the dashboard shows."""

from pathlib import Path

import msgspec
from PySide6.QtWidgets import QFileDialog, QWidget

from cachepin.analysis.report import Report
from cachepin.desktop.dialogs import tell
from cachepin.ledger.export import rebuild_rows, report_rows, write_csv

EXPORTS = {
    "Sessions as CSV…": "cachepin-sessions.csv",
    "Rebuilds as CSV…": "cachepin-rebuilds.csv",
    "Everything as JSON…": "cachepin.json",
    "This view as PNG…": "cachepin.png",
}


def export(window: QWidget, suggested: str, report: Report) -> None:
    if not (chosen := QFileDialog.getSaveFileName(window, "Export", suggested, f"*{Path(suggested).suffix}")[0]):
        return
    try:
        _write(Path(chosen), suggested, window, report)
    except OSError as error:
        tell("That did not work", f"{chosen} cannot be written: {error.strerror or error}.")


def _write(path: Path, kind: str, window: QWidget, report: Report) -> None:
    if kind.endswith(".png"):
        if not window.grab().save(str(path), "PNG"):
            raise OSError("check the folder and the free space")
    elif kind.endswith(".json"):
        everything = report.as_json() | {"misses": [rebuild.as_json() for rebuild in report.rebuilds]}
        path.write_bytes(msgspec.json.format(msgspec.json.encode(everything)))
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells spreadsheets the encoding
            write_csv(file, *(rebuild_rows(report.rebuilds) if "rebuilds" in kind else report_rows(report)))
