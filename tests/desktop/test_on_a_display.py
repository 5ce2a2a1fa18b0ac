"""The real program, under a real window manager."""

import json
import subprocess

import psutil
import pytest

from cachepin.control.client import ServiceClient
from cachepin.simulator.server import Simulator
from tests.support.client import claude, write_settings
from tests.support.display import x_display
from tests.support.processes import CACHEPIN, cachepin, cachepin_json, running, wait_until


def test_a_click_in_the_tray_routes_the_real_client(home, host):
    simulator = Simulator()
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator), "ANTHROPIC_MODEL": "qwen3"}})
    cachepin("report")  # so that this is no first start, which opens the window
    with x_display(tray=True) as display, running(CACHEPIN, env=display.environment) as tray:
        wait_until(lambda: ServiceClient.find(home))
        assert not display.windows() and not any("numpy" in one.path for one in psutil.Process(tray.pid).memory_maps())
        display.choose_from_the_tray(1)
        wait_until(lambda: "/_cachepin/to/" in json.loads(path.read_text())["env"]["ANTHROPIC_BASE_URL"])
        claude("2.1.170", "Hello.")
    assert "cch=fffff" in simulator.calls[-1].body["system"][0]["text"] and tray.returncode == 0
    assert cachepin_json("status")["running"]


@pytest.mark.parametrize("has_tray", [False, True])
def test_the_window_opens_without_a_tray_or_on_a_second_launch(home, has_tray):
    cachepin("report")
    with x_display(tray=has_tray) as display, running(CACHEPIN, env=display.environment) as first:
        wait_until(lambda: ServiceClient.find(home))
        if has_tray:
            assert not display.windows()
            subprocess.run(CACHEPIN, env=display.environment, check=True, timeout=60)
        (window,) = wait_until(display.windows)
        assert int(display.xdotool("getwindowpid", window)) == first.pid
