"""The service's memory at rest, before and after bursts of large requests."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import STAMP, body, encode, session, user
from tests.support.processes import serving
from tests.support.raw_server import RawServer

BURSTS = {4: 32, 20: 8}
"""Megabytes of a body, and how many are sent at once."""
REST_SECONDS = 15


def burst(service, megabytes, count):
    def send(number):
        turns = [user(f"{number} {turn} ".ljust(20_000, "x")) for turn in range(megabytes * 50)]
        content = encode(body(*turns, system=STAMP))
        service.post("/v1/messages", content=content, headers=session(f"s{number}")).raise_for_status()

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(send, range(2 * count)))


def main():
    verdict = Verdict()
    with (
        RawServer() as upstream,
        serving(Home.find(), "--upstream", upstream.url, "--upstream-kind", "compatible") as service,
    ):
        process = psutil.Process(service.process.pid)

        def resident():
            return process.memory_info().rss / 2**20

        service.post("/v1/messages", json=body())
        time.sleep(REST_SECONDS)
        before = resident()
        for megabytes, count in BURSTS.items():
            burst(service, megabytes, count)
            upstream.received.clear()
            busy = resident()
            time.sleep(REST_SECONDS)
            print(
                f"{count} at once of {megabytes} MB: {before:.0f} MB before, {busy:.0f} after, {resident():.0f} at rest"
            )
            verdict.at_most(f"at rest after {megabytes} MB bodies, against before", resident() / before, 1.4)
    verdict.exit()


if __name__ == "__main__":
    main()
