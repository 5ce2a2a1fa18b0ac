"""Three people's machines, with two repositories that each has checked out at a path of their own."""

import json
import os
import subprocess
from datetime import datetime
from pathlib import Path

from tests.support.processes import cachepin
from tests.support.transcripts import lines, prompt, reply, row

SHOP = (
    "https://ana:token123@Git.example/Acme/shop.git",
    "git@git.example:acme/shop",
    "ssh://git@git.example:22/acme/shop/",
)
PEOPLE = {"Ana": "key", "Ben": "login", "Cleo": "key"}
"""With their kind of login."""
LAST_EVENING = datetime(2026, 10, 31, 23, 50).timestamp()
USD_OF_A_REPLY = (3 * 3 + 5000 * 3.75 + 10 * 15) / 1e6


def repository(path, url=None):
    path.mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet", path], check=True)
    if url:
        subprocess.run(["git", "-C", path, "remote", "add", "origin", url], check=True)
    return path


class Machine:
    def __init__(self, name):
        self.root = Path(name).absolute()
        self.root.mkdir()
        self._environment = os.environ | {
            "CLAUDE_CONFIG_DIR": str(self.root / "claude"),
            "CACHEPIN_HOME": str(self.root / "cachepin"),
        }

    def run(self, *arguments, **options):
        return cachepin(*arguments, env=self._environment, **options)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def groups(self, by, *flags, figure="cost_usd"):
        return {tuple(one["keys"]): one["totals"][figure] for one in self.json("report", "--by", by, *flags)["groups"]}

    def work(self, session, folder, branches, *more, login=None, start=LAST_EVENING):
        """A request on each branch, with a quarter of an hour between them."""
        place = {"session": session, "cwd": str(folder), "start": start}
        rows = [prompt(f"Title of {session}", **place)]
        rows += [row("api-request-route", credential=login, **place)] if login else []
        rows += [reply(1 + 900 * turn, gitBranch=branch, **place) for turn, branch in enumerate(branches)]
        path = self.root / "claude" / "projects" / "any" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lines(*rows, *more))


def team():
    machines = {}
    for (name, login), url in zip(PEOPLE.items(), SHOP, strict=True):
        machine = machines[name] = Machine(name)
        shop = repository(machine.root / ("shop" if name != "Cleo" else "webshop"), url)
        merger = repository(machine.root / "merger", "git@git.example:acme/merger.git")
        machine.work(f"{name}-s", shop, ["main", "cart", "cart"], login=login)
        machine.work(f"{name}-merger", merger, ["merger-plan"])
        machine.run("config", "source_name", name)
    return machines
