"""Light and dark. The chart's colours are Okabe and Ito's, which colour-blind people can tell apart."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from cachepin.config.paths import resource


@dataclass(frozen=True)
class Colours:
    window: str
    card: str
    line: str
    text: str
    muted: str
    accent: str
    selection: str
    warning: str
    read: str
    creation: str
    uncached: str
    loss: str
    good: str
    bar: str
    """Of an amount that asks nothing of the user."""


LIGHT = Colours(
    window="#f3f5f7",
    card="#ffffff",
    line="#d5dae0",
    text="#1b2129",
    muted="#59636f",
    accent="#0b6fb8",
    selection="#d7e9f7",
    warning="#fdf0d5",
    read="#0072b2",
    creation="#e69f00",
    uncached="#8c939b",
    loss="#b84a00",
    good="#007a59",
    bar="#9fb3c6",
)
DARK = Colours(
    window="#15181d",
    card="#1e232a",
    line="#363e49",
    text="#e6eaef",
    muted="#9ea8b5",
    accent="#1673b9",
    selection="#274660",
    warning="#46381a",
    read="#4aa3d8",
    creation="#f0b429",
    uncached="#7d858f",
    loss="#ff8a4d",
    good="#35c79c",
    bar="#566b80",
)

_MIDDLE_LIGHTNESS = 128  # of 255

_STYLE = """
QLabel[role="title"] {{ font-size: {large}pt; font-weight: 600; }}
QLabel[role="alert"] {{ font-size: {large}pt; font-weight: 600; color: {loss}; }}
QLabel[role="heading"] {{ font-size: {medium}pt; font-weight: 600; }}
QLabel[role="strong"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="warning"] {{ background: {warning}; border-radius: 6px; padding: 7px 10px; }}
QFrame[role="card"] {{ background: {card}; border: 1px solid {line}; border-radius: 8px; }}
QPushButton {{ background: {card}; border: 1px solid {line}; border-radius: 6px; padding: 5px 12px; }}
QPushButton:hover {{ background: {selection}; }}
QPushButton[role="primary"] {{ background: {accent}; border-color: {accent}; color: white; font-weight: 600; }}
QPushButton:disabled {{ background: {window}; border-color: {line}; color: {uncached}; }}
QPushButton:focus, QTreeWidget:focus, QGraphicsView:focus {{ border: 1px solid {text}; }}
QCheckBox::indicator {{ width: 13px; height: 13px; border: 1px solid {uncached}; border-radius: 3px; }}
QCheckBox::indicator:checked {{ background: {accent}; border-color: {accent}; image: url("{check}"); }}
QCheckBox::indicator:checked:disabled {{ background: {uncached}; border-color: {uncached}; }}
QCheckBox::indicator:focus, QLineEdit:focus {{ border-color: {text}; }}
QLineEdit {{ background: {card}; border: 1px solid {line}; border-radius: 4px; padding: 3px; }}
QTreeWidget, QPlainTextEdit {{ border: 1px solid {line}; border-radius: 6px; }}
QGraphicsView {{ border: 1px solid transparent; }}
QTreeWidget::item {{ padding: 3px 2px; }}
QHeaderView::section {{ background: {card}; color: {muted}; border: 0; border-bottom: 1px solid {line}; padding: 5px; }}
QScrollBar:vertical {{ background: transparent; width: 12px; }}
QScrollBar::handle:vertical {{ background: {line}; border-radius: 4px; margin: 2px; min-height: 28px; }}
QScrollBar::handle:vertical:hover {{ background: {uncached}; }}
QScrollBar::add-line:vertical, QScrollBar::sub-line:vertical {{ height: 0; }}
QScrollBar::add-page:vertical, QScrollBar::sub-page:vertical {{ background: none; }}
QTabWidget::pane, QScrollArea {{ border: 0; }}
QTabBar::tab {{ background: none; color: {muted}; padding: 6px 14px; border-bottom: 2px solid transparent; }}
QTabBar[role="small"]::tab {{ padding: 0 8px 3px 8px; }}
QTreeWidget[role="bars"] {{ border: 1px solid transparent; }}
QTreeWidget[role="bars"]:focus {{ border-color: {line}; }}
QTreeWidget[role="bars"]::item {{ padding: 2px; }}
QTreeWidget[role="bars"]::item:hover, QTreeWidget[role="bars"]::item:selected {{ background: {selection}; }}
QProgressBar {{ background: {line}; border: 0; border-radius: 4px; text-align: center; }}
QProgressBar::chunk {{ background: {read}; border-radius: 4px; }}
QProgressBar[role="alert"]::chunk {{ background: {loss}; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {read}; }}
QTabBar::tab:focus {{ background: {selection}; }}
"""


def colours() -> Colours:
    """Those of the theme that is in use."""
    background = QApplication.palette().window().color()
    return DARK if background.lightness() < _MIDDLE_LIGHTNESS else LIGHT


def apply_theme(chosen: str) -> None:
    """`chosen` is the value of the option `theme`."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    theme = _colours_for(chosen)
    style_sheet = _style_sheet(theme)
    app.setStyle("Fusion")
    app.setPalette(_palette(theme))
    app.setStyleSheet(style_sheet)


def _colours_for(chosen: str) -> Colours:
    if chosen == "system":
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        return DARK if system_is_dark else LIGHT
    return DARK if chosen == "dark" else LIGHT


def _palette(theme: Colours) -> QPalette:
    role = QPalette.ColorRole
    colour_by_role = {
        role.Base: theme.card,
        role.ToolTipBase: theme.card,
        role.Text: theme.text,
        role.WindowText: theme.text,
        role.ButtonText: theme.text,
        role.HighlightedText: theme.text,
        role.ToolTipText: theme.text,
        role.PlaceholderText: theme.muted,
        role.Highlight: theme.selection,
        role.Accent: theme.accent,
    }
    palette = QPalette(QColor(theme.card), QColor(theme.window))
    for one_role, colour in colour_by_role.items():
        palette.setColor(one_role, QColor(colour))
    for text_role in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, text_role, QColor(theme.muted))
    return palette


def _style_sheet(theme: Colours) -> str:
    points = QApplication.font().pointSize()
    check = resource("check.svg").as_posix()
    return _STYLE.format(**asdict(theme), large=points + 4, medium=points + 2, check=check)
