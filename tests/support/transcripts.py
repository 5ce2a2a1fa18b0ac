"""One-line factories for transcripts."""

import itertools
import json
import shutil
from datetime import UTC, datetime

from cachepin.config.paths import claude_folder
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.catch_up import catch_up
from tests.support.needs import shared_data

START = 1_790_000_000
_ids = itertools.count()


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def row(type, at=0, session="s1", start=START, **fields):
    common = {"sessionId": session, "cwd": "/work/shop", "version": "2.1.170", "uuid": f"u{next(_ids)}"}
    return {"type": type, "timestamp": stamp(start + at), **common, **fields}


def prompt(text="hello", at=0, **fields):
    return row("user", at, message={"role": "user", "content": text}, **fields)


def reply(
    at=0,
    read=0,
    creation=5000,
    *,
    id=None,
    model="claude-sonnet-4-6",
    hour=False,
    usage=(),
    content=(),
    verdict=None,
    stop="end_turn",
    **fields,
):
    counts = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": creation}
    counts |= {"output_tokens": 10, "cache_creation": {"ephemeral_1h_input_tokens": creation * hour}, **dict(usage)}
    message = {"id": id or f"msg_{next(_ids)}", "model": model, "content": list(content), "usage": counts}
    message["stop_reason"] = stop
    if verdict:
        message["diagnostics"] = {"cache_miss_reason": {"type": verdict}}
    return row("assistant", at, message=message, **fields)


def advised(at, read, creation, *, tail, **fields):
    """A reply that asked an advisor. The server then wrote `tail` tokens more by itself, for five minutes."""

    def step(read, creation, hour):
        return {"type": "message", **reply(0, read, creation, hour=hour)["message"]["usage"]}

    advice = {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": read, "output_tokens": 200}
    steps = [step(read, creation, True), advice, step(read + creation, tail, False)]
    usage = {"input_tokens": 6, "cache_creation": {"ephemeral_1h_input_tokens": creation}, "iterations": steps}
    return reply(at, 2 * read + creation, creation + tail, usage=usage, **fields)


def turns(gaps, *, lifetime=300, size=40_000, **fields):
    """A growing conversation, as a cache of that lifetime would serve it."""
    times = itertools.accumulate(gaps)
    for index, (gap, at) in enumerate(zip(gaps, times, strict=True)):
        read = size + (index - 1) * 500 if index and gap <= lifetime else 0
        yield reply(at, read, size + index * 500 - read, hour=lifetime == 3600, **fields)


def lines(*rows):
    return b"".join(one if isinstance(one, bytes) else json.dumps(one).encode() + b"\n" for one in rows)


def write(*rows, name="s1.jsonl", mode="wb"):
    path = claude_folder() / "projects" / "-work-shop" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(lines(*rows))
    return path


def copy_real_transcripts(name="claude-home"):
    projects = claude_folder() / "projects"
    for path in (shared_data(name) / "projects").rglob("*.json*"):
        copy = projects / path.relative_to(shared_data(name) / "projects")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def report(home, *period):
    catch_up(home)
    with read_ledger(home) as ledger:
        return ledger.report(*period)


def rebuilds(home):
    catch_up(home)
    with read_ledger(home) as ledger:
        return ledger.rebuilds()


def chained(*rows, parent=None):
    """Each row hangs from the one before it, as the client writes them."""
    for one in rows:
        one["parentUuid"] = parent
        parent = one["uuid"]
    return rows


def command(name, output, at=0, **fields):
    return [
        prompt(f"<command-name>/{name}</command-name>\n<command-args></command-args>", at, **fields),
        prompt(f"<local-command-stdout>{output}</local-command-stdout>", at, **fields),
    ]


def api_error(text, at=0, **fields):
    content = [{"type": "text", "text": f"API Error: {text}"}]
    return reply(at, 0, 0, model="<synthetic>", content=content, isApiErrorMessage=True, **fields)


def attachment(kind, at=0, **fields):
    return row("attachment", at, attachment={"type": kind}, **fields)


def refused(text, at=0, **fields):
    """The client's own words in place of a reply, as when a limit is reached."""
    content = [{"type": "text", "text": text}]
    return reply(at, 0, 0, model="<synthetic>", content=content, isApiErrorMessage=True, **fields)
