"""Imports 1 GB of transcripts beside ccusage."""

import json
import os
import random
import shutil
import subprocess
import time
from statistics import median

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import call, result, text
from tests.support.needs import tool
from tests.support.processes import CACHEPIN
from tests.support.transcripts import reply, row, write

SESSIONS, CALLS = 800, 100


def write_history():
    chance, size = random.Random(1), 0
    code = "".join(
        f'    {n}\tvalue = compute("item", {n * 7919 % 1000})  # a line of a source file\n' for n in range(2000)
    )
    for number in range(SESSIONS):
        rows, context, at, session = [], 20_000, number * 9000, f"session-{number}"
        for turn in range(CALLS):
            at += (gap := 400 if chance.random() < 0.03 else 15)
            output = code[: int(min(chance.expovariate(1 / 5100), 90_000))]
            message = {"role": "user", "content": [result(output, f"toolu_{turn}")]}
            rows.append(row("user", at, session, message=message, toolUseResult={"stdout": output}))
            read, context = context * (gap < 300), context + len(output) // 4
            for block in (text(code[:300]), call(id=f"toolu_{turn + 1}", file_path=code[:200])):
                ids = {"id": f"msg_{number}_{turn}", "requestId": f"req_{number}_{turn}", "session": session}
                rows.append(reply(at + 5, read, context - read, content=[block], **ids))
        compact = (json.dumps(one, separators=(",", ":")).encode() + b"\n" for one in rows)
        size += write(*compact, name=f"{session}.jsonl").stat().st_size
    return size


def timed(*command):
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024, json.loads(output)


def main():
    print(f"{write_history() / 1e9:.2f} GB, {SESSIONS * CALLS:,} calls")
    peer, first, second = [], [], []
    for _ in range(7):
        peer.append(timed(tool("ccusage/node_modules/.bin/ccusage"), "claude", "daily", "--offline", "--json"))
        shutil.rmtree(Home.find().root, ignore_errors=True)
        first.append(timed(*CACHEPIN, "report", "--json"))
        second.append(timed(*CACHEPIN, "report", "--json"))
    assert first[0][2]["totals"]["cache_read_tokens"] == peer[0][2]["totals"]["cacheReadTokens"]
    theirs, importing, reporting = (median(run[0] for run in runs) for runs in (peer, first, second))
    print(f"ccusage {theirs:.2f} s; import and report {importing:.2f} s; second report {reporting:.2f} s")
    verdict = Verdict()
    verdict.at_most("import against ccusage", importing / theirs, 2)
    verdict.at_most("second report against ccusage", reporting / theirs, 0.25)
    verdict.at_most("peak memory of the largest process", max(run[1] for run in first), 200, " MB")
    verdict.exit()


if __name__ == "__main__":
    main()
