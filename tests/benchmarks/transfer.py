"""Exports and imports half a million calls in short sessions, and a tenth of that."""

import os

from cachepin.config.paths import Home
from tests.benchmarks.import_history import judge_growth, timed
from tests.benchmarks.verdict import Verdict
from tests.support.large_ledger import fill
from tests.support.processes import CACHEPIN, cachepin_json

SESSIONS = 20_000
CALLS = 25
COUNTS = ("requests", "cache_read_tokens", "rebuilds", "lost_tokens")


def export_and_import(root, sessions):
    os.environ["CACHEPIN_HOME"] = str(root / f"from-{sessions}")
    Home.find().create()
    fill(Home.find(), sessions, CALLS, with_a_long_one=False)
    totals = cachepin_json("report")["totals"]
    path = root / f"{sessions}.jsonl.gz"
    exporting = timed(*CACHEPIN, "export", path, "--json")
    os.environ["CACHEPIN_HOME"] = str(root / f"to-{sessions}")
    importing = timed(*CACHEPIN, "import", path, "--json")
    imported = cachepin_json("report")["totals"]
    assert all(imported[name] == totals[name] for name in COUNTS)
    return [exporting], [importing]


def main():
    root = Home.find().root
    tenth, whole = (export_and_import(root, sessions) for sessions in (SESSIONS // 10, SESSIONS))
    verdict = Verdict()
    for words, small, large in zip(("export", "import"), tenth, whole, strict=True):
        judge_growth(verdict, words, small, large)
    verdict.exit()


if __name__ == "__main__":
    main()
