"""The real client against the simulator at the real five minutes. It takes about twelve minutes."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.client import claude
from tests.support.processes import cachepin, wait_until
from tests.support.terminal import interactive
from tests.support.warm import refreshes, script_of, share_read, shell, turns_of, warm_setting

GAP_SECONDS = 330


def main():
    verdict = Verdict()
    long_tool = script_of(shell("true"), shell("true"), shell(f"python -c 'import time; time.sleep({GAP_SECONDS})'"))

    def script(body):
        return (script_of() if "Hello there." in str(body["messages"][0]) else long_tool)(body)

    for consent in (False, True):
        with (
            tempfile.TemporaryDirectory() as project,
            warm_setting(Home.find(), script, consent=consent, speed=1) as simulator,
            ThreadPoolExecutor() as pool,
        ):
            os.chdir(project)
            with interactive(url=simulator.url) as terminal:
                terminal.send("Hello there.")
                terminal.shows("a lapse would rebuild")
                # Another model, so that neither session renews the other's system prompt.
                arguments = ("2.1.358", "Work.", "--model", "claude-sonnet-5-6")
                headless = pool.submit(claude, *arguments, url=simulator.url, seconds=2 * GAP_SECONDS)
                time.sleep(GAP_SECONDS)
                terminal.send("Hello again.")
                headless.result()
                wait_until(lambda simulator=simulator: len(turns_of(simulator)) >= 6)
            for name, model in (("an idle gap", "opus"), ("a long tool call", "sonnet")):
                share = share_read([turn for turn in turns_of(simulator) if model in turn.body["model"]])
                judge = verdict.at_least if consent else verdict.at_most
                judge(f"consent {consent}: read after {name}", share, 0.95 if consent else 0, "")
            verdict.at_most(f"consent {consent}: refreshes", len(refreshes(simulator)), 2 * consent, "")
        cachepin("undo", cwd="/")
    verdict.exit()


if __name__ == "__main__":
    main()
