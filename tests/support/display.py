"""A real X display, with a window manager and, if wanted, a tray."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.needs import need
from tests.support.processes import running, wait_until

PROGRAMS = ("Xvfb", "openbox", "trayer", "xdotool")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PANEL = ["trayer", "--edge", "top", "--align", "left", "--widthtype", "pixel", "--width", 90, "--height", 24]
FIRST_ICON = (12, 12)
WIDEST_ICON = 100


class Display:
    def __init__(self, number):
        self.environment = os.environ | {"DISPLAY": f":{number}", "QT_QPA_PLATFORM": "xcb"}

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def visible(self, program):
        return self.xdotool("search", "--onlyvisible", "--class", program).split()

    def windows(self):
        return [window for window in self.visible("cachepin") if self.width(window) > WIDEST_ICON]

    def width(self, window):
        geometry = dict(line.split("=") for line in self.xdotool("getwindowgeometry", "--shell", window).split())
        return int(geometry.get("WIDTH", 0))

    @contextmanager
    def panel(self):
        """A tray in the top left corner."""
        with running(PANEL, env=self.environment, **QUIET) as process:
            # A window manager that is just starting may miss the request to show it, so that is repeated.
            wait_until(lambda: self.visible("trayer") or self._show_the_panel())
            yield process
        wait_until(lambda: not self.visible("trayer"))

    def _show_the_panel(self):
        self.xdotool("sleep", 0.3, "search", "--name", "^panel$", "windowmap")

    def close_the_window(self):
        (window,) = wait_until(self.windows)
        self.xdotool("windowactivate", "--sync", window, "key", "alt+F4")
        wait_until(lambda: not self.windows())

    def click_the_icon(self, button=1):
        """Clicks until a window or a menu opens, since the icon may still be on its way."""
        before = len(self.windows())

        def opened():
            self.xdotool("mousemove", *FIRST_ICON, "click", button, "sleep", 0.5)
            return len(self.windows()) > before

        wait_until(opened)

    def choose_from_the_tray(self, position):
        """Opens the icon's menu, and picks among the entries that are enabled."""
        self.click_the_icon(button=3)
        self.xdotool("key", "--delay", 80, *["Down"] * position, "Return")


@contextmanager
def x_display(*, tray, size="1280x720"):
    need(all(map(shutil.which, PROGRAMS)), ", ".join(PROGRAMS), marker="display")
    with ExitStack() as stack:
        command = ["Xvfb", "-displayfd", 1, "-noreset", "-screen", 0, f"{size}x24"]
        server = stack.enter_context(running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        display = Display(int(server.stdout.readline()))
        stack.enter_context(running(["openbox"], env=display.environment, **QUIET))
        wait_until(lambda: display.xdotool("get_num_desktops"))
        if tray:
            stack.enter_context(display.panel())
        yield display
