"""The real program, under a real window manager."""

import json
import subprocess

import psutil
import pytest

from cachepin.control.client import ServiceClient
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.replies import say, use_tool
from cachepin.simulator.server import Simulator
from tests.support.client import claude, turns_so_far, write_settings
from tests.support.display import x_display
from tests.support.processes import CACHEPIN, cachepin, cachepin_json, running, wait_until

pytestmark = pytest.mark.display


@pytest.mark.client
def test_a_click_in_the_tray_takes_the_real_client_from_rebuilding_to_reading(home, host):
    def share_read_by_a_follow_up_turn():
        claude("2.1.170", "Count.")
        earlier, later = (call.usage for call in list(simulator.calls)[-2:])
        prompt = earlier["cache_read_input_tokens"] + earlier["cache_creation_input_tokens"]
        return later["cache_read_input_tokens"] / prompt

    def one_tool_turn(body):
        return [say("Done.") if turns_so_far(body) else use_tool("Bash", command="seq 3", description="count")]

    simulator = Simulator(PrefixCache(), one_tool_turn)
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator), "ANTHROPIC_MODEL": "qwen3"}})
    assert share_read_by_a_follow_up_turn() < 0.95
    cachepin("report")  # so that this is no first start, which opens the window
    with x_display(tray=True) as display, running(CACHEPIN, env=display.environment) as tray:
        wait_until(lambda: ServiceClient.find(home))
        assert not display.windows() and not any("numpy" in one.path for one in psutil.Process(tray.pid).memory_maps())
        display.choose_from_the_tray(1)
        wait_until(lambda: "/_cachepin/to/" in json.loads(path.read_text())["env"]["ANTHROPIC_BASE_URL"])
        assert share_read_by_a_follow_up_turn() > 0.99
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
