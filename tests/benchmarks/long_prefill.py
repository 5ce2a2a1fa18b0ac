"""The real client waits for a local server that is silent for twelve minutes, with the fix on and off."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from subprocess import TimeoutExpired

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.client import claude
from tests.support.processes import serving
from tests.support.slow_server import slow_server

SILENCE_SECONDS = 720


def wait_for_a_reply(is_on, silent_before):
    """Returns whether it came, and how often the client asked."""
    home = Home(Home.find().root / f"{is_on}-{silent_before}")
    home.root.mkdir(parents=True)
    change_configuration(home, {"keep_waiting": is_on})
    with (
        slow_server(silent_before, lambda: time.sleep(SILENCE_SECONDS)) as upstream,
        serving(home, "--upstream", upstream.url, "--upstream-kind", "compatible") as service,
    ):
        reply = ""
        with suppress(TimeoutExpired):
            reply = claude("2.1.358", "Hello.", url=service.url, check=False, seconds=SILENCE_SECONDS + 30).stdout
        return "Worth the wait." in reply, sum(request.line.startswith("POST") for request in upstream.received)


def main():
    cases = list(product((True, False), ("headers", "answer")))
    with ThreadPoolExecutor(len(cases)) as pool:
        results = dict(zip(cases, pool.map(lambda case: wait_for_a_reply(*case), cases), strict=True))
    verdict = Verdict()
    for (is_on, silent_before), (has_come, requests) in results.items():
        print(f"fix {'on' if is_on else 'off'}, silent before its {silent_before}: {has_come=}, {requests=}")
        if is_on:
            verdict.at_least(f"replies for each request, before its {silent_before}", has_come / requests, 1)
    verdict.exit()


if __name__ == "__main__":
    main()
