"""Reply speed on SmolLM2 with speculation on and off, beside llama-server's n-gram speculation, interleaved."""

import json
import time
from pathlib import Path
from statistics import median

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import assistant, body, user
from tests.support.engine_traffic import client
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import serving

TOKENS = 200
ENGINE = Path(__file__).parents[2] / "app" / "cachepin" / "engine"
FILES = [(ENGINE / name).read_text()[:1500] for name in ("tokens.py", "scanning.py", "pipe.py", "store.py", "disk.py")]
TOPICS = ("a lighthouse", "the history of bread", "why the sky is blue", "a journey by train", "learning to paint")


def tasks(index):
    """A model this small copies a file only once its reply has begun with it."""
    source = FILES[index]
    word = max(("tokens", "text", "self", "key"), key=source.count)
    edited = source.replace(word, "item")
    start = max(edited.index("item") + 40, 80)
    rename = f"{source}\n\nWrite this file again, with `{word}` renamed to `item`."
    beginning = source[: source.index(" ", 300)].rstrip()  # cut inside a word, it makes up another file
    return {
        "repeating": [
            user(f"Repeat this file exactly:\n\n```python\n{source}\n```"),
            assistant(f"```python\n{beginning}"),
        ],
        "editing": [user(rename), assistant(edited[:start].rstrip())],
        "prose": [user(f"Write a long essay about {TOPICS[index]}.")],
    }


def timed(url, messages):
    """Tokens and seconds of a reply whose prompt is cached."""
    request = body(*messages, temperature=0, stream=True)
    client.post(f"{url}/v1/messages", json=request | {"max_tokens": 1}).raise_for_status()
    start = time.perf_counter()
    answer = client.post(f"{url}/v1/messages", json=request | {"max_tokens": TOKENS}).raise_for_status()
    seconds = time.perf_counter() - start
    events = [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]
    return next(event["usage"]["output_tokens"] for event in events if event["type"] == "message_delta"), seconds


def main():
    home = Home.find()
    other_home = Home(home.root / "off")
    other_home.root.mkdir(parents=True)
    change_configuration(other_home, {"speculation": "off"})
    with (
        serving(home, "--model", model_file("smollm2-q8")) as on,
        serving(other_home, "--model", model_file("smollm2-q8")) as off,
        llama_server("smollm2-q8", "-c", 8192, "--spec-type", "ngram-simple") as peer,
    ):
        servers = {"on": on.url, "off": off.url, "llama-server": peer}
        speeds = {}
        for index in [*range(len(FILES))] * 2:
            for task, messages in tasks(index).items():
                for server, url in servers.items():
                    tokens, seconds = timed(url, messages)
                    speeds.setdefault(task, {}).setdefault(server, []).append(tokens / seconds)

    for task, by_server in speeds.items():
        print(task, {server: round(median(found)) for server, found in by_server.items()}, "tokens/s")

    def gain(task):
        return median(a / b for a, b in zip(speeds[task]["on"], speeds[task]["off"], strict=True))

    def seconds_for_the_mix(server):
        return sum(1 / speed for by_server in speeds.values() for speed in by_server[server])

    verdict = Verdict()
    verdict.at_least("repeating, on against off", gain("repeating"), 2)
    verdict.at_least("prose, on against off", gain("prose"), 0.97)
    verdict.at_least(
        "the mix, against llama-server", seconds_for_the_mix("llama-server") / seconds_for_the_mix("on"), 1
    )
    verdict.exit()


if __name__ == "__main__":
    main()
