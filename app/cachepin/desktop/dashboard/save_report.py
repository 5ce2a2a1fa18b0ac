"""Saves the window's period, source, project and grouping as a page or a PDF."""

from functools import partial
from pathlib import Path

from markupsafe import Markup
from PySide6.QtCore import QBuffer, QByteArray, QMarginsF, QSizeF, QUrl
from PySide6.QtGui import QColor, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QFileDialog, QWidget

from cachepin.config.files import drafting
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.period import Span
from cachepin.desktop.dashboard.query import Query
from cachepin.desktop.widgets.dialogs import tell
from cachepin.errors import CachepinError
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.page import chart
from cachepin.operations.page.content import Page, Wanted, read_page
from cachepin.operations.page.html import as_html, save_html

_ENDINGS = {"Web page (*.html)": ".html", "PDF (*.pdf)": ".pdf"}
_PIXELS_PER_INCH = 108
"""At which the page's width fills a sheet."""
_MARGIN_MM = 18
_CHART_SHARPNESS = 3


def save_report(window: QWidget, controller: Controller, query: Query) -> None:
    chosen, kind = QFileDialog.getSaveFileName(window, "Save report", "claude-code-use", ";;".join(_ENDINGS))
    if not chosen:
        return
    path = Path(chosen)
    if path.suffix.lower() not in _ENDINGS.values():
        path = path.with_name(path.name + _ENDINGS.get(kind, ".html"))
        if path.exists():  # the dialog has asked only about the name that was typed
            tell(f"Replace {path.name}?", choices={"Replace": partial(_read_and_save, controller, query, path)})
            return
    _read_and_save(controller, query, path)


def _read_and_save(controller: Controller, query: Query, path: Path) -> None:
    def read() -> Page:
        span = Span.of(query.period, query.chosen_days)
        with read_ledger(controller.home) as ledger:
            ledger.narrow(query.source, [query.project] if query.project else [])
            return read_page(ledger, Wanted(since=span.since, until=span.until, source=query.source, by=query.by))

    controller.jobs.run(read, partial(_save, path), partial(tell, "That did not work"))


def _save(path: Path, page: Page) -> None:
    try:
        (_save_pdf if path.suffix.lower() == ".pdf" else save_html)(page, path)
    except (CachepinError, OSError) as error:
        tell("That did not work", str(error))
    else:
        tell("Saved", f"{path} holds no title of a session, and no full path.")


def _save_pdf(page: Page, path: Path) -> None:
    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    sheets = QPdfWriter(content)
    sheets.setTitle("Claude Code use")
    sheets.setResolution(_PIXELS_PER_INCH)
    sheets.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    sheets.setPageMargins(QMarginsF(*[_MARGIN_MM] * 4), QPageLayout.Unit.Millimeter)

    document = QTextDocument()
    document.documentLayout().setPaintDevice(sheets)
    document.addResource(QTextDocument.ResourceType.ImageResource, QUrl("chart"), _chart_image(page))
    document.setHtml(
        as_html(page, Markup('<img src="chart" width="{}">').format(sheets.width() * 96 // _PIXELS_PER_INCH - 16))
    )
    document.setPageSize(QSizeF(sheets.width(), sheets.height()))
    document.print_(sheets)
    with drafting(path) as file:
        file.write(content.data().data())


def _chart_image(page: Page) -> QImage:
    """Qt's documents cannot hold SVG."""
    image = QImage(chart.WIDTH * _CHART_SHARPNESS, chart.HEIGHT * _CHART_SHARPNESS, QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    with QPainter(image) as painter:
        QSvgRenderer(QByteArray(chart.chart_of(page).encode())).render(painter)
    return image
