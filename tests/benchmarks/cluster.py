"""Interleaved conversations on real SGLang workers behind the real router. scripts/check_cluster.py sets it up."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from cachepin.config.paths import Home
from scripts.isolated import REPOSITORY
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import STAMP, assistant, body, text, user
from tests.support.client import claude
from tests.support.needs import tool
from tests.support.processes import cachepin, cachepin_json, running, serving

PORT = 30000
ROUTER = f"http://127.0.0.1:{PORT}"
CONVERSATIONS = 8
TURNS = 4
WORDS = ("the", "build", "fails", "when", "a", "test", "reads", "this", "file", "twice", "and", "then", "writes")
RETRY_SECONDS = (0.5, 1, 2, 4, 8, 16, 32)
"""The client's own."""
http = httpx.Client(trust_env=False, timeout=600)


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


class Conversation:
    def __init__(self, name):
        self.name = name
        self.messages = []
        self.usages = []

    def turn(self, url):
        self.messages.append(user(prose(f"{self.name} {len(self.messages)}", 60 if self.messages else 300)))
        stamp = STAMP.replace("b145e", f"{random.getrandbits(20):05x}")
        system = [text(stamp), text(prose("system", 400))]
        request = body(*self.messages, system=system, model="smollm2", max_tokens=4, temperature=0, stream=True)
        for seconds in RETRY_SECONDS:
            answer = http.post(f"{url}/v1/messages", json=request, headers={"x-claude-code-session-id": self.name})
            if not answer.is_server_error:
                break
            time.sleep(seconds)
        lines = answer.raise_for_status().text.splitlines()
        events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
        usage = {}
        for event in events:
            usage |= event.get("message", event).get("usage") or {}
        read = usage.get("cache_read_input_tokens", 0)
        self.usages.append((read, read + usage["input_tokens"]))
        self.messages.append(assistant("".join(event.get("delta", {}).get("text", "") for event in events) or "Yes."))

    @property
    def reuse(self):
        """Of each follow-up turn: the share that it read of the prompt before it."""
        return [min(read / size, 1) for (_, size), (read, _) in zip(self.usages, self.usages[1:], strict=False)]


def counts_of(port):
    counts = Counter()
    for family in text_string_to_metric_families(http.get(f"http://127.0.0.1:{port}/metrics").text):
        for sample in family.samples:
            if sample.name in ("sglang:prompt_tokens_total", "sglang:cached_tokens_total"):
                counts[sample.name.removeprefix("sglang:").partition("_")[0]] += int(sample.value)
    return counts


def play(name, url, workers):
    """Gives the conversations, and the workers' own counts."""
    for port in workers:
        http.post(f"http://127.0.0.1:{port}/flush_cache").raise_for_status()
    before = {port: counts_of(port) for port in workers}
    conversations = [Conversation(f"{name}-{number}") for number in range(CONVERSATIONS)]
    for turn in range(TURNS):
        for conversation in random.Random(turn).sample(conversations, CONVERSATIONS):
            conversation.turn(url)
    each = [counts_of(port) - before[port] for port in workers]
    counts = sum(each, Counter())
    worst = min(share for one in conversations for share in one.reuse)
    print(
        f"{name}: reused {counts['cached']:,} of {counts['prompt']:,} prompt tokens; worst follow-up turn {worst:.1%};",
        f"by worker {[one['prompt'] for one in each]}",
        flush=True,
    )
    return conversations, counts


@contextmanager
def cluster():
    """Gives each worker's process id, by its port."""
    command = [sys.executable, REPOSITORY / "packaging/cluster/start.py", "--cpu", "--port", PORT]
    command += ["--model", tool("smollm2"), "--environment", tool("cluster"), "--", "--log-level", "warning"]
    with running(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=subprocess.PIPE, text=True) as process:
        workers = {}
        for line in process.stdout:
            workers |= {int(port): int(pid) for port, pid in re.findall(r"port (\d+) is process (\d+)", line)}
            if line.startswith("Ready"):
                yield workers
                return
        sys.exit("The cluster did not start.")


def check_overflow(verdict, url):
    for stream in (False, True):
        request = body(user(prose("long", 9000)), model="smollm2", max_tokens=4, stream=stream)
        said = ["prompt is too long: " in http.post(f"{to}/v1/messages", json=request).text for to in (ROUTER, url)]
        verdict.at_least(f"an overflow is reworded, stream={stream}", said == [False, True], 1)


def check_the_real_client(verdict, url):
    limits = {"ANTHROPIC_MODEL": "smollm2", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "400"}
    limits["CLAUDE_CODE_DISABLE_THINKING"] = "1"  # SGLang refuses thinking for a model that has none
    flags = ("--bare", "--output-format", "json")
    done = claude("2.1.358", "Answer yes or no: is ice cold?", *flags, url=url, seconds=600, check=False, **limits)
    result = json.loads(done.stdout)
    print(f"The real client got {result['result'][:200]!r}")
    verdict.at_least("the real client finishes a turn", not result["is_error"], 1)


def check_a_killed_worker(verdict, url, conversations, pid):
    os.kill(pid, signal.SIGKILL)
    for _ in range(2):
        for conversation in conversations:
            conversation.turn(url)
    moved = {one.name for one in conversations if one.reuse[-2] < 0.95}
    shown = {one["session"] for one in cachepin_json("misses") if one["lost_tokens"]}
    print(f"A killed worker moved {len(moved)} conversations, and {len(shown & moved)} show a rebuild.")
    verdict.at_least("those that moved, and no others, show a rebuild", bool(moved) and shown == moved, 1)
    verdict.at_least("the worst turn after that", min(one.reuse[-1] for one in conversations), 0.95)


def main():
    verdict = Verdict()
    home = Home.find()
    other_home = Home(home.root.with_name("without-affinity"))
    flags = ("--upstream", ROUTER, "--upstream-kind", "compatible")
    cachepin("config", "affinity", "on")
    with cluster() as workers, serving(home, *flags) as proxy, serving(other_home, *flags) as without_affinity:
        play("direct", ROUTER, workers)
        play("pinned", without_affinity.url, workers)
        conversations, counts = play("pinned-with-affinity", proxy.url, workers)
        verdict.at_least("the worst follow-up turn", min(min(one.reuse) for one in conversations), 0.95)
        sharing = sum(one.usages[0][0] >= 400 for one in conversations)
        verdict.at_least("first turns that read the system prompt", sharing, CONVERSATIONS - len(workers))
        totals = cachepin_json("report")["totals"]
        ours = (totals["cache_read_tokens"], totals["cache_read_tokens"] + totals["input_tokens"])
        print(f"cachepin reports {ours[0]:,} of {ours[1]:,}.")
        verdict.at_least("our report agrees with the workers", ours == (counts["cached"], counts["prompt"]), 1)

        check_overflow(verdict, proxy.url)
        check_the_real_client(verdict, proxy.url)
        check_a_killed_worker(verdict, proxy.url, conversations, workers[PORT + 1])
    verdict.exit()


if __name__ == "__main__":
    main()
