"""What the companion adds to 30 tool turns of the real client against an instant server.

Two mods that do nothing show how much of that is the client's own charge for a mod.
"""

import os
import shutil
import tempfile
import time
from statistics import median

from cachepin.claude_code.changes.companion import companion_folder
from cachepin.config.paths import Home, claude_folder
from cachepin.simulator.hosting import hosted
from cachepin.simulator.server import Simulator
from tests.benchmarks.verdict import Verdict
from tests.support.client import claude
from tests.support.processes import cachepin, serving
from tests.support.warm import script_of, shell

ROUNDS = 21
TURNS = 30
IDLE_MODS = {
    "a mod with no hook": "",
    "a mod that only passes on our two hooks of each request": """
        on("http.fetch", ($, event, next) => next(event));
        on("turn.step", async function* ($, event, next) { return yield* next(event); });""",
}


class NoCache:
    def look_up(self, body, betas, now):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 100}
        return usage, lambda: None


def seconds(url, folder, **variables):
    start = time.perf_counter()
    claude("2.1.358", "Work.", url=url, CLAUDE_CONFIG_DIR=folder, **variables)
    return time.perf_counter() - start


def copy_with(folder, name, hooks):
    copy = shutil.copytree(folder, folder.with_name(name))
    (companion_folder(copy) / "hooks/register.ts").write_text(f"export function register(on) {{ {hooks} }}")
    return copy


def main():
    verdict = Verdict()
    simulator = Simulator(NoCache(), script_of(*(shell(f"seq {turn * 20}") for turn in range(TURNS))))
    with tempfile.TemporaryDirectory() as project, hosted(simulator.app()) as url:
        os.chdir(project)
        ours = claude_folder()
        runs = {"no mod": (shutil.copytree(ours, ours.with_name("no mod")), {})}
        cachepin("fix", "--keep-warm")
        runs |= {name: (copy_with(ours, name, hooks), {}) for name, hooks in IDLE_MODS.items()}
        runs["the companion"] = (ours, {})
        runs["the companion, fixing each body"] = (ours, {"ANTHROPIC_MODEL": "qwen3"})
        with serving(Home.find()):
            rounds = [[seconds(url, folder, **variables) for folder, variables in runs.values()] for _ in range(ROUNDS)]
    medians = dict(zip(runs, map(median, zip(*rounds[1:], strict=True)), strict=True))
    plain = medians["no mod"]
    for name, taken in medians.items():
        print(f"{name}: {taken:.2f} s, {taken / plain:.2f}x, {(taken - plain) / TURNS * 1000:.1f} ms more a turn")
    verdict.at_most("the companion", medians["the companion"] / plain, 1.05)
    verdict.exit()


if __name__ == "__main__":
    main()
