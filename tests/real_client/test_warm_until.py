"""The real client's own notes of a change to the cache's key end the countdown."""

import pytest

from cachepin.ledger.read.live import live_caches
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.catch_up import catch_up
from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.server import Simulator
from tests.support.processes import wait_until
from tests.support.terminal import interactive

pytestmark = pytest.mark.client
CONFIRMATION = "1. Yes"
"""The client may ask before it gives up a warm cache."""


def test_another_model_or_effort_is_not_warm_until_it_is_taken_back(home, host):
    def is_warm():
        catch_up(home)
        with read_ledger(home) as ledger:
            return bool(live_caches(ledger))

    url = host(Simulator(BreakpointCache()))
    with interactive("--model", "claude-opus-4-8", "--effort", "high", url=url) as terminal:
        terminal.send("Hello.")
        wait_until(is_warm, 60)
        for command, warm in [
            ("/model claude-sonnet-4-6", False),
            ("/model claude-opus-4-8", True),
            ("/effort low", False),
            ("/effort high", True),
        ]:
            terminal.send(command)
            wait_until(lambda warm=warm: CONFIRMATION in terminal.screen or is_warm() == warm)
            if CONFIRMATION in terminal.screen:
                terminal.tmux("send-keys", "Enter")
            wait_until(lambda warm=warm: is_warm() == warm)
