"""Replays an agent trace on the engine and on llama-server of the same commit, for each kind of memory."""

import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from cachepin.config.paths import Home
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.request import read_request
from cachepin.engine.tokens import common_length
from cachepin.engine.worker.loading import load
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import STAMP, assistant, body, call, encode, result, text, tool, user
from tests.support.engine_traffic import client, prose
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import serving

WINDOW = 131_072


class Cost(NamedTuple):
    tokens: int
    seconds: float
    answering: float

    def __str__(self):
        return f"{self.tokens:,} in {self.seconds:.1f} s ({self.answering:.1f} s without starting and stopping)"


class Agent:
    def __init__(self, name, role="main", tools=14, system=7000):
        self.name = name
        self.fields = {"tools": [tool(f"T{n}") | {"description": prose(n, 1000)} for n in range(tools)]}
        self.fields |= {"system": [text(prose(role, system))], "thinking": {"type": "adaptive"}, "max_tokens": 4}
        self.messages = [
            user(text(f"<system-reminder>{prose('notes', 2000)}</system-reminder>"), text(prose(name, 150)))
        ]

    def turn(self, size=700, new_prompt=False):
        request, seed = body(*self.messages, **self.fields), (self.name, len(self.messages))
        thought = {"type": "thinking", "thinking": prose((seed, 1), 80), "signature": "s"}
        if new_prompt:  # after which the template drops all earlier thinking
            self.messages += [assistant(thought, text(prose(seed, 60))), user(prose((seed, 2), 40))]
        else:
            self.messages += [
                assistant(thought, call("T1", str(seed), path=prose(seed, 8))),
                user(result(prose((seed, 2), size), str(seed))),
            ]
        return request


def trace():
    """Two runs of the server. Each is a list of groups, whose requests arrive together."""
    main, second = Agent("main"), Agent("second")
    explorers, planners = ([Agent(f"{role}{n}", role, 8, 2500) for n in range(3)] for role in ("explore", "plan"))
    before = [[main.turn()] for _ in range(4)]
    before += [[agent.turn(1500)] for _ in range(4) for agent in explorers]
    before += [
        [main.turn(new_prompt=True)],
        [body(user(prose("title", 200)), max_tokens=4)],
        [main.turn()],
        [main.turn()],
    ]
    before += [[agent.turn(1500) for agent in planners] for _ in range(4)]
    before += [[main.turn()], [second.turn()], [second.turn()], [main.turn()]]
    return before, [[main.turn()], [second.turn()], [Agent("third").turn()]]


def ideal(name, runs):
    """Each distinct prefix token, once."""
    model, seen, total = load(EngineSettings(model=str(model_file(name)), cache_folder="", context=512)), [], 0
    for request in (request for run in runs for group in run for request in group):
        tokens = model.prompter.prompt(read_request(encode(request))).tokens
        total += len(tokens) - max((common_length(tokens, other) for other in seen), default=0)
        seen.append(tokens)
    return total, len(seen[0]), len(seen)


def stamp_of(request):
    """As Claude Code 2.1.170 writes it: a suffix for each conversation, and a `cch` for each request."""
    suffix = random.Random(str(request["messages"][0])).getrandbits(12)
    return STAMP.replace("bf4", f"{suffix:03x}").replace("b145e", f"{random.getrandbits(20):05x}")


def replay(server, runs, *, stamped):
    def prefilled(request):
        stamp = [text(stamp_of(request))] * (stamped and "system" in request)
        answer = client.post(f"{url}/v1/messages", json=request | {"system": stamp + request.get("system", [])})
        usage = answer.raise_for_status().json()["usage"]
        return usage["input_tokens"] + usage.get("cache_creation_input_tokens", 0)

    total, answering, start = 0, 0, time.perf_counter()
    for run in runs:
        with server() as url, ThreadPoolExecutor(4) as pool:
            answering -= time.perf_counter()
            total += sum(sum(pool.map(prefilled, group)) for group in run)
            answering += time.perf_counter()
    return Cost(total, time.perf_counter() - start, answering)


def on_the_engine(name, runs, window):
    @contextmanager
    def server():
        with serving(Home.find(), "--model", model_file(name), "--context", window) as service:
            yield service.url

    shutil.rmtree(Home.find().engine_cache, ignore_errors=True)
    return replay(server, runs, stamped=True)


def main(names):
    verdict, runs = Verdict(), trace()
    for name in names:
        least, first, count = ideal(name, runs)
        ours, tight = (on_the_engine(name, runs, window) for window in (WINDOW, least // 2))
        print(f"{name}: {count} requests, the first of {first:,} tokens; ideal {least:,}")
        print(f"  engine: {ours}; with live KV for half, {tight.tokens:,}")
        for stamped, words in ((False, "spared the stamp"), (True, "on the same requests")):
            theirs = replay(lambda name=name: llama_server(name, "-c", WINDOW), runs, stamped=stamped)
            print(f"  llama-server, {words}: {theirs}")
        verdict.at_most(f"{name}, prefill against the ideal", ours.tokens / least, 1.05)
        verdict.at_most(f"{name}, with live KV for half", tight.tokens / least, 1.15)
        if name == "tiny-qwen35":
            verdict.at_most("wall time against llama-server", ours.seconds / theirs.seconds, 0.5)
    verdict.exit()


if __name__ == "__main__":
    main(sys.argv[1:] or ["tiny-llama", "tiny-qwen35", "tiny-gemma3"])
