"""The real program, beside panels that start late, restart and go away."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cachepin.control.client import ServiceClient
from tests.support.display import x_display
from tests.support.needs import need
from tests.support.processes import CACHEPIN, cachepin, free_port, running, wait_until

pytestmark = pytest.mark.display
LONGER_THAN_A_RESTART_MAY_TAKE = 9
# It names no service folders, so this bus starts none of the machine's programs.
BUS_CONFIGURATION = """
<busconfig>
  <type>session</type>
  <listen>unix:tmpdir=/tmp</listen>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>
"""


@pytest.fixture
def display(stack):
    return stack.enter_context(x_display(tray=False))


@pytest.fixture
def launch(home, display, stack):
    def start():
        cachepin("config", "port", free_port())
        cachepin("report")  # so that this is no first start, which opens the window
        app = stack.enter_context(running(CACHEPIN, env=display.environment))
        wait_until(lambda: ServiceClient.find(home))
        return app

    return start


class DBusPanel:
    def __init__(self, display, output):
        self._display = display
        self._output = output

    @contextmanager
    def running(self):
        program = [sys.executable, Path(__file__).with_name("dbus_panel.py")]
        with self._output.open("w") as output, running(program, env=self._display.environment, stdout=output):
            wait_until(lambda: "ready" in self._output.read_text())
            yield

    def clickable_icons(self):
        """Clicks each icon that the panel was given, and counts those that answer."""
        count = 0
        for address in set(self._output.read_text().split()) - {"ready"}:
            click = ["/StatusNotifierItem", "org.kde.StatusNotifierItem.Activate", "int32:0", "int32:0"]
            command = ["dbus-send", "--session", "--print-reply", f"--dest={address}", *click]
            if subprocess.run(command, env=self._display.environment, capture_output=True).returncode == 0:
                count += 1
        return count


@pytest.fixture
def dbus_panel(display, stack, tmp_path):
    """Gives the display a session bus of its own."""
    need(shutil.which("dbus-daemon") and shutil.which("dbus-send"), "dbus-daemon and dbus-send", marker="display")
    configuration = tmp_path / "bus.conf"
    configuration.write_text(BUS_CONFIGURATION)
    command = ["dbus-daemon", f"--config-file={configuration}", "--nofork", "--print-address"]
    bus = stack.enter_context(running(command, stdout=subprocess.PIPE, text=True))
    display.environment["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()
    return DBusPanel(display, tmp_path / "icons")


def test_a_late_panel_gets_the_icon_and_closing_no_longer_quits(display, launch):
    app = launch()
    wait_until(display.windows)
    with display.panel():
        display.close_the_window()
        display.click_the_icon()
        assert app.poll() is None


def test_closing_quits_where_there_is_no_panel(display, launch):
    app = launch()
    display.close_the_window()
    assert app.wait(30) == 0


def test_closing_quits_as_soon_as_the_panel_has_gone(display, launch):
    with display.panel():
        app = launch()
        display.click_the_icon()
    display.close_the_window()
    assert app.wait(30) == 0


def test_a_panel_that_crashes_and_restarts_gets_the_icon_back_and_no_window_opens(display, launch):
    with display.panel() as panel:
        app = launch()
        panel.kill()
    time.sleep(2.5)  # long enough for the app to notice
    with display.panel():
        time.sleep(LONGER_THAN_A_RESTART_MAY_TAKE)
        assert not display.windows()
        display.click_the_icon()
        display.close_the_window()
        display.click_the_icon()
        assert app.poll() is None


def test_the_window_opens_when_the_panel_goes_for_good(display, launch):
    with display.panel():
        app = launch()
        assert not display.windows()
    wait_until(display.windows)
    display.close_the_window()
    assert app.wait(30) == 0


def test_a_dbus_panel_may_start_late_restart_and_go(display, dbus_panel, launch):
    app = launch()
    wait_until(display.windows)
    for _ in range(2):
        with dbus_panel.running():
            display.close_the_window()
            assert wait_until(dbus_panel.clickable_icons) == 1
            wait_until(display.windows)
    with dbus_panel.running():
        display.close_the_window()
    wait_until(display.windows)
    display.close_the_window()
    assert app.wait(30) == 0


def test_the_icon_moves_from_a_dbus_panel_to_an_x11_one(display, dbus_panel, launch):
    with dbus_panel.running():
        app = launch()
    with display.panel():
        time.sleep(LONGER_THAN_A_RESTART_MAY_TAKE)
        assert not display.windows()
        display.click_the_icon()
        assert app.poll() is None
