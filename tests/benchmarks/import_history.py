"""Imports 1 GB of transcripts beside ccusage, and a tenth of that."""

import json
import os
import shutil
import subprocess
import time
from statistics import median

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.histories import CALLS, write_history
from tests.support.needs import tool
from tests.support.processes import CACHEPIN

SESSIONS = 700
RUNS = 5


def timed(*command):
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024, json.loads(output)


def first_report():
    shutil.rmtree(Home.find().root, ignore_errors=True)
    return timed(*CACHEPIN, "report", "--json")


def main():
    size = write_history(range(SESSIONS // 10))
    tenth = median(first_report()[0] for _ in range(RUNS))
    size += write_history(range(SESSIONS // 10, SESSIONS))
    print(f"{size / 1e9:.2f} GB, {SESSIONS * CALLS:,} calls")
    peer, first, second = [], [], []
    for _ in range(RUNS):
        peer.append(timed(tool("ccusage/node_modules/.bin/ccusage"), "claude", "daily", "--offline", "--json"))
        first.append(first_report())
        second.append(timed(*CACHEPIN, "report", "--json"))
    assert first[0][2]["totals"]["cache_read_tokens"] == peer[0][2]["totals"]["cacheReadTokens"]
    theirs, importing, reporting = (median(run[0] for run in runs) for runs in (peer, first, second))
    print(f"ccusage {theirs:.2f} s; import and report {importing:.2f} s; second report {reporting:.2f} s")
    verdict = Verdict()
    verdict.at_most("import against ccusage", importing / theirs, 2)
    verdict.at_most("second report against ccusage", reporting / theirs, 0.25)
    verdict.at_most(f"ten times the data, against {tenth:.2f} s", importing / tenth, 12)
    verdict.at_most("peak memory of the largest process", max(run[1] for run in first), 200, " MB")
    verdict.exit()


if __name__ == "__main__":
    main()
