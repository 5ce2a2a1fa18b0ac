"""Imports 1 GB of transcripts beside ccusage, and a tenth of that."""

import json
import shutil
import subprocess
import sys
import time
from statistics import median

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.histories import CALLS, write_history
from tests.support.needs import tool
from tests.support.processes import CACHEPIN

SESSIONS = 700
RUNS = 5
PEAK_MEMORY = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(bool(status))"""
"""From a small process, since Linux counts a child's memory from its parent's."""


def timed(*command):
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", PEAK_MEMORY, *command], capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, json.loads(done.stdout)


def first_report():
    shutil.rmtree(Home.find().root, ignore_errors=True)
    return timed(*CACHEPIN, "report", "--json")


def medians(runs):
    return median(run[0] for run in runs), median(run[1] for run in runs)


def judge_growth(verdict, words, tenth, whole):
    (short, small), (long, large) = medians(tenth), medians(whole)
    verdict.at_most(f"ten times the {words}: {long:.2f} s against {short:.2f}", long / short, 12)
    verdict.at_most(f"and its memory: {large:.0f} MB against {small:.0f}", large / small, 2)


def main():
    size = write_history(range(SESSIONS // 10))
    tenth = [first_report() for _ in range(RUNS)]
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
    verdict.at_most("peak memory of the largest process", max(run[1] for run in first), 200, " MB")
    judge_growth(verdict, "history", tenth, first)

    write_history(range(SESSIONS), seconds_apart=90)
    judge_growth(verdict, "history, with 20 sessions at a time", tenth, [first_report() for _ in range(3)])
    verdict.exit()


if __name__ == "__main__":
    main()
