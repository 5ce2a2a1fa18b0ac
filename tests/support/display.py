"""A real X display, with a window manager and, if wanted, a tray."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.needs import need
from tests.support.processes import running, wait_until

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Display:
    def __init__(self, number):
        self.environment = os.environ | {"DISPLAY": f":{number}", "QT_QPA_PLATFORM": "xcb"}

    def xdotool(self, *arguments):
        return subprocess.run(
            ["xdotool", *map(str, arguments)], env=self.environment, capture_output=True, text=True
        ).stdout

    def windows(self):
        found = self.xdotool("search", "--onlyvisible", "--class", "cachepin").split()
        return [window for window in found if self.width(window) > 100]

    def width(self, window):
        geometry = dict(line.split("=") for line in self.xdotool("getwindowgeometry", "--shell", window).split())
        return int(geometry.get("WIDTH", 0))

    def choose_from_the_tray(self, position):
        """Opens the menu of the icon in the top left corner, and picks among the entries that are enabled."""
        before = len(self.windows())
        wait_until(lambda: len(self.windows()) > before or self.xdotool("mousemove", 12, 12, "click", 3, "sleep", 0.5))
        self.xdotool("key", "--delay", 80, *["Down"] * position, "Return")


@contextmanager
def x_display(*, tray, size="1280x720"):
    need(all(map(shutil.which, ("Xvfb", "openbox", "trayer", "xdotool"))), "Xvfb, openbox, trayer and xdotool")
    with ExitStack() as stack:
        command = ["Xvfb", "-displayfd", 1, "-noreset", "-screen", 0, f"{size}x24"]
        server = stack.enter_context(running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        display = Display(int(server.stdout.readline()))
        stack.enter_context(running(["openbox"], env=display.environment, **QUIET))
        wait_until(lambda: display.xdotool("get_num_desktops"))
        if tray:
            panel = [
                "trayer",
                "--edge",
                "top",
                "--align",
                "left",
                "--widthtype",
                "pixel",
                "--width",
                90,
                "--height",
                24,
            ]
            stack.enter_context(running(panel, env=display.environment, **QUIET))
            wait_until(lambda: display.xdotool("search", "--onlyvisible", "--class", "trayer"))
        yield display
