"""How fast granite edits real files through tools, with speculation on and off, beside llama-server's, interleaved."""

import json
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import Home
from scripts.install_test_tools import LLAMA_CPP_SOURCE
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import assistant, body, call, result, tool, user
from tests.support.engine_traffic import client
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import serving

MODEL = "granite-q8"
ROUNDS = 3
MOST_TOKENS = 500
LINES = 30
LINES_OF_A_BLOCK = 6
# From the pinned llama.cpp, so that the input stays the same. Each has a word to rename.
FILES = {
    "gguf-py/gguf/utility.py": ("filename", "name"),
    "src/llama-io.cpp": ("str_size", "length"),
    "scripts/verify-checksum-models.py": ("block_size", "chunk_size"),
    "cmake/build-info.cmake": ("BUILD_NUMBER", "BUILD_ID"),
    "scripts/get-hellaswag.sh": ("URL", "LINK"),
}
TOPICS = ("a lighthouse", "the history of bread", "why the sky is blue")


def tool_with(name, description, *keys):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in keys}, "required": list(keys)}
    return tool(name, input_schema=schema | {"additionalProperties": False}) | {"description": description}


READ = tool_with("Read", "Reads a file.", "file_path")
WRITE = tool_with("Write", "Writes a whole file.", "file_path", "content")
EDIT = tool_with("Edit", "Replaces old_string with new_string in a file.", "file_path", "old_string", "new_string")


def after_reading(name, shown, wish, editor):
    path = f"/project/{Path(name).name}"
    turns = [user(f"Read {path}."), assistant(call("Read", file_path=path)), user(result(shown))]
    return body(*turns, assistant("I have read it."), user(wish), tools=[READ, editor])


def tasks():
    """Edit sees line numbers, as in Claude Code. Write does not: so small a model would copy nothing but them."""
    for name, (old, new) in FILES.items():
        lines = (LLAMA_CPP_SOURCE / name).read_text("utf-8").splitlines()[:LINES]
        numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, start=1))
        whole = f"Use the Write tool to write the whole file again, with {old} renamed to {new}."
        yield "Write", name, after_reading(name, "\n".join(lines), whole, WRITE)
        yield "Edit, a word", name, after_reading(name, numbered, f"Use the Edit tool to rename {old} to {new}.", EDIT)
        first = next(number for number, line in enumerate(lines) if old in line)
        block = "\n".join([line for line in lines[first:] if line][:LINES_OF_A_BLOCK])
        wish = f"Use the Edit tool to replace these lines:\n{block}\n\nwith these:\n{block.replace(old, new)}"
        yield "Edit, a block", name, after_reading(name, numbered, wish, EDIT)
    for topic in TOPICS:
        yield "prose", topic, body(user(f"Write a long essay about {topic}."))


class Timed(NamedTuple):
    tokens: int
    seconds: float
    has_called: bool


def timed(url, request, most_tokens):
    """A reply whose prompt is cached."""
    request = request | {"temperature": 0, "stream": True}
    client.post(f"{url}/v1/messages", json=request | {"max_tokens": 1}).raise_for_status()
    start = time.perf_counter()
    answer = client.post(f"{url}/v1/messages", json=request | {"max_tokens": most_tokens}).raise_for_status()
    seconds = time.perf_counter() - start
    events = [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]
    tokens = next(event["usage"]["output_tokens"] for event in events if event["type"] == "message_delta")
    return Timed(tokens, seconds, "input_json_delta" in answer.text)


def main(rounds):
    home = Home.find()
    other_home = Home(home.root / "off")
    other_home.root.mkdir(parents=True)
    change_configuration(other_home, {"speculation": "off"})
    speeds = {}
    with (
        serving(home, "--model", model_file(MODEL)) as on,
        serving(other_home, "--model", model_file(MODEL)) as off,
        llama_server(MODEL, "-c", 8192, "--spec-type", "ngram-simple") as peer,
    ):
        servers = {"on": on.url, "off": off.url, "llama-server": peer}
        for kind, name, request in tasks():
            found = {server: [] for server in servers}
            for _ in range(rounds):
                for server, url in servers.items():
                    found[server].append(timed(url, request, 150 if kind == "prose" else MOST_TOKENS))
            speed = {server: median(one.tokens / one.seconds for one in runs) for server, runs in found.items()}
            first = found["on"][0]
            print(kind, name, f"{first.tokens} tokens:", {server: round(one, 1) for server, one in speed.items()})
            if first.has_called == (kind == "prose"):
                print("  The model did something else, so this one is left out.")
            else:
                speeds.setdefault(kind, []).append(speed)

    def gains(kinds, against="off"):
        return [speed["on"] / speed[against] for kind in kinds for speed in speeds[kind]]

    edits = speeds.keys() - {"prose"}
    for kind in speeds:
        print(kind, f"{median(gains([kind])):.2f} of off, {median(gains([kind], 'llama-server')):.2f} of llama-server")
    verdict = Verdict()
    verdict.at_least("an edit through a tool, on against off, the median", median(gains(edits)), 1.4)
    verdict.at_least("the worst", min(gains(edits)), 0.95)
    verdict.at_least("the median against llama-server", median(gains(edits, "llama-server")), 1)
    verdict.at_least("prose, on against off", median(gains(["prose"])), 0.97)
    verdict.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
