"""A real service in a temporary home, fed by the simulator."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import ensure_service, stop_service
from cachepin.simulator.hosting import hosted
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.server import Simulator
from cachepin.simulator.traffic import play_sessions


@contextmanager
def demo_home() -> Iterator[Home]:
    """This process and its children see neither the user's data nor Claude Code's from here on."""
    simulator = Simulator(PrefixCache(hoist_system=True), seconds_per_token=2e-5)
    with tempfile.TemporaryDirectory(prefix="cachepin-demo-") as folder, hosted(simulator.app()) as url:
        home = Home(Path(folder))
        os.environ.update(CACHEPIN_HOME=folder, CLAUDE_CONFIG_DIR=str(home.root / "claude"))
        client = ensure_service(home, ["--port", "0", "--upstream", url, "--upstream-kind", "compatible"])
        stop = threading.Event()
        player = threading.Thread(target=play_sessions, args=(f"http://127.0.0.1:{client.address.port}", stop))
        player.start()
        try:
            yield home
        finally:
            stop.set()
            player.join()
            running = ServiceClient.find(home)
            if running:
                stop_service(home, running)
