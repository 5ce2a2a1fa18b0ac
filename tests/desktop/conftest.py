import pytest

from cachepin.desktop.app import Desktop
from cachepin.desktop.widgets import dialogs
from tests.support.processes import cachepin, free_port


@pytest.fixture
def desktop(home, qtbot):
    """desktop() starts the tray and its service, and returns once both have told how things stand."""
    made = []

    def start():
        cachepin("config", "port", free_port())
        made.append(app := Desktop(home))
        app.controller.start()
        qtbot.waitUntil(lambda: bool(app.controller.status and app.controller.pulse.set_up), timeout=30_000)
        return app

    yield start
    for app in made:
        app.controller.end()
        for window in filter(None, (app.dashboard, *dialogs.open_dialogs)):
            window.close()
    qtbot.wait(10)


@pytest.fixture
def until(qtbot):
    def wait(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)
        return condition()

    return wait
