"""Exports a million calls, and imports them twice."""

import os
import subprocess
import time

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.large_ledger import fill
from tests.support.processes import CACHEPIN, cachepin_json


def peak_mb(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen([*CACHEPIN, *map(str, arguments)])
    _, status, use = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{arguments[0]}: {time.perf_counter() - start:.0f} s, {use.ru_maxrss / 1024:.0f} MB", flush=True)
    return use.ru_maxrss / 1024


def main():
    home = Home.find()
    home.create()
    fill(home)
    totals = cachepin_json("report")["totals"]
    path = home.root / "history.jsonl.gz"
    verdict = Verdict()
    verdict.at_most("export", peak_mb("export", path), 200, " MB")
    print(f"{totals['requests']:,} calls take {path.stat().st_size / 2**20:.0f} MB.")
    os.environ["CACHEPIN_HOME"] = str(home.root.with_name("other"))
    verdict.at_most("import", max(peak_mb("import", path), peak_mb("import", path)), 200, " MB")
    imported = cachepin_json("report")["totals"]
    counts = ("requests", "cache_read_tokens", "rebuilds", "lost_tokens")
    verdict.at_least("the totals are equal", all(imported[name] == totals[name] for name in counts), 1)
    verdict.exit()


if __name__ == "__main__":
    main()
