"""The dashboard's pages. They are named here so that the tray can ask for one without loading the dashboard."""

from typing import Protocol

from cachepin.desktop.widgets.labelled import Labelled


class Page(Labelled):
    OVERVIEW = "Overview"
    SESSIONS = "Sessions"
    FIRST_PROMPT = "First prompt"
    LOCAL_MODEL = "Local model"
    SETTINGS = "Settings"


class OpenDashboard(Protocol):
    def __call__(self, page: Page | None = None, session: str | None = None) -> object: ...
