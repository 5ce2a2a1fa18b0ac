"""Tokens per second on SmolLM2, as a client sees them, beside llama-server of the same commit."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import body, user
from tests.support.engine_traffic import client, prose
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import serving

ROUNDS = 7


def usage_of(url, request):
    answer = client.post(f"{url}/v1/messages", json=request | {"stream": True, "temperature": 0}).raise_for_status()
    events = [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]
    return events[0]["message"]["usage"] | next(event["usage"] for event in events if event["type"] == "message_delta")


def prefill(url, seed):
    usage = usage_of(url, body(user(prose(seed, 1000)), max_tokens=1))
    return usage["input_tokens"] + usage.get("cache_creation_input_tokens", 0)


def decode(url, seed):
    return usage_of(url, body(user("Write a very long story about a lighthouse."), max_tokens=128))["output_tokens"]


def speed(work, url, streams, seed):
    with ThreadPoolExecutor(streams) as pool:
        start = time.perf_counter()
        return sum(pool.map(lambda stream: work(url, (seed, stream)), range(streams))) / (time.perf_counter() - start)


def main():
    verdict = Verdict()
    with (
        serving(Home.find(), "--model", model_file("smollm2-q8")) as service,
        llama_server("smollm2-q8", "-c", 8192) as peer,
    ):
        for work, streams in itertools.product((decode, prefill), (1, 4)):
            rounds = [[speed(work, url, streams, (streams, n)) for url in (service.url, peer)] for n in range(ROUNDS)]
            ours, theirs = map(median, zip(*rounds, strict=True))
            verdict.at_least(
                f"{work.__name__}, {streams} at once: {ours:.0f} against {theirs:.0f} tokens/s", ours / theirs, 0.95
            )
    verdict.exit()


if __name__ == "__main__":
    main()
