"""Reply speed while other programs keep every core busy, with the default threads and with one."""

import os
import sys
from contextlib import ExitStack
from statistics import median

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import Home
from tests.benchmarks.engine_speculation import MODEL, timed
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import body, user
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import running, serving

REQUEST = body(user("Write a long essay about a lighthouse."))


def speeds(servers):
    runs = [{name: timed(url, REQUEST, 60) for name, url in servers.items()} for _ in range(3)]
    return {name: round(median(run[name].tokens / run[name].seconds for run in runs), 1) for name in servers}


def main():
    home = Home.find()
    other_home = Home(home.root / "one")
    other_home.root.mkdir(parents=True)
    change_configuration(other_home, {"threads": 1})
    with ExitStack() as stack:
        servers = {
            "default": stack.enter_context(serving(home, "--model", model_file(MODEL))).url,
            "one thread": stack.enter_context(serving(other_home, "--model", model_file(MODEL))).url,
            "llama-server": stack.enter_context(llama_server(MODEL, "-c", 8192)),
        }
        print("On free cores:", speeds(servers), "tokens/s")
        for _ in range(os.cpu_count()):
            stack.enter_context(running([sys.executable, "-c", "while True: pass"]))
        busy = speeds(servers)
    print("On busy cores:", busy, "tokens/s")
    verdict = Verdict()
    verdict.at_least("on busy cores, the default against one thread", busy["default"] / busy["one thread"], 0.8)
    verdict.exit()


if __name__ == "__main__":
    main()
