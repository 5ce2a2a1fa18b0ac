"""Memory and processor time of an idle tray and service, and how fast a killed service is back."""

import time
from statistics import median

import httpx
import psutil

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.ledger.read.reader import read_ledger
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import body
from tests.support.display import x_display
from tests.support.processes import CACHEPIN, cachepin, running, serving, wait_until
from tests.support.raw_server import RawServer
from tests.support.transcripts import turns, write

IDLE_SECONDS = 60


def counted(home):
    with read_ledger(home, priced=False) as ledger:
        return ledger.report().totals.requests


def restart_seconds(home, url):
    before = counted(home)
    for _ in range(20):
        httpx.post(f"{url}/v1/messages", json=body(), trust_env=False).raise_for_status()
    time.sleep(1)
    psutil.Process(pid := ServiceClient.find(home).address.pid).kill()
    start = time.perf_counter()
    wait_until(lambda: (found := ServiceClient.find(home)) and found.address.pid != pid)
    seconds = time.perf_counter() - start
    assert counted(home) == before + 20
    return seconds


def main():
    home, verdict = Home.find(), Verdict()
    for number in range(200):
        write(*turns([20] * 50, session=f"s{number}", start=time.time() - number * 3000), name=f"s{number}.jsonl")
    with RawServer() as upstream, serving(home, "--upstream", upstream.url) as service, x_display(tray=True) as display:
        service.post("/v1/messages", json=body())
        cachepin("report")
        with running(CACHEPIN, env=display.environment) as tray:
            processes = {"service": psutil.Process(service.process.pid), "tray": psutil.Process(tray.pid)}
            time.sleep(10)
            for process in processes.values():
                process.cpu_percent()
            time.sleep(IDLE_SECONDS)
            for (name, process), limit in zip(processes.items(), (70, 90), strict=True):
                verdict.at_most(f"{name}, processor", process.cpu_percent(), 0.5, "%")
                verdict.at_most(f"{name}, resident memory", process.memory_info().rss / 2**20, limit, " MB")
            verdict.at_most("back after a kill", median(restart_seconds(home, service.url) for _ in range(5)), 2, " s")
        cachepin("stop", "--force")
    verdict.exit()


if __name__ == "__main__":
    main()
