"""Median time added before the first reply byte, beside a bare starlette and httpx relay."""

import json
import random
import socket
import statistics
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import StreamingResponse
from starlette.routing import Route

from cachepin.config.paths import Home
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import STAMP, assistant, body, call, result, system, text, tool, user
from tests.support.processes import free_port, running, serving, wait_until
from tests.support.raw_server import event, message

ROUNDS = 200
PAUSE = 0.03  # a client runs a tool between two calls; every contender gets the same pause
REPLY = event("message_start", message=message()) + event("message_stop")


async def upstream_app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
    await send({"type": "http.response.body", "body": REPLY})


def bare_relay(upstream):
    client = httpx.AsyncClient(base_url=upstream, timeout=None, trust_env=False)

    async def relay(request):
        headers = [pair for pair in request.headers.raw if pair[0] != b"host"]
        sent = client.build_request("POST", request.url.path, headers=headers, content=await request.body())
        reply = await client.send(sent, stream=True)
        return StreamingResponse(reply.aiter_raw(), reply.status_code, background=BackgroundTask(reply.aclose))

    return Starlette(routes=[Route("/{path:path}", relay, methods=["POST"])])


def request_of(size, number):
    """Shaped like a real one: 45 KB of tools and rules, then tool turns, with a system message after every fifth.

    As in a real conversation, the last 15 KB are new, and the rest were sent before.
    """
    chance = random.Random(0)
    line = '    value = load("part", 17)  # one line of a source file\n'
    fields = {
        "system": [text(STAMP), text(line * 100)],
        "tools": [tool(f"T{n}", 800) for n in range(12)],
        "stream": True,
    }
    turns, length = [user("Do the task."), system(line * 30)], len(json.dumps(fields))
    while length < size:
        line = f"{line[:-1]}{number}\n" if length > size - 15_000 else line
        added = [assistant(call(path=f"f{length}.py")), user(result(line * chance.choice((4, 15, 40, 120))))]
        added += [system(line * 3)] * (len(turns) % 11 == 10)
        turns, length = turns + added, length + len(json.dumps(added))
    content = json.dumps(body(*turns, **fields), separators=(",", ":")).encode()
    head = "POST /v1/messages HTTP/1.1\r\nhost: 127.0.0.1\r\nx-claude-code-session-id: s\r\nanthropic-beta: a,b\r\n"
    return f"{head}content-length: {len(content)}\r\n\r\n".encode() + content


def first_byte(connection, request):
    start = time.perf_counter()
    connection.sendall(request)
    reply = connection.recv(65536)
    elapsed = time.perf_counter() - start
    while not reply.endswith(b"0\r\n\r\n"):
        reply += connection.recv(65536)
    assert REPLY in reply
    time.sleep(PAUSE)
    return elapsed * 1000


def connect(port):
    with suppress(OSError):
        connection = socket.create_connection(("127.0.0.1", port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


def main():
    verdict, direct, bare = Verdict(), free_port(), free_port()
    upstream, itself = f"http://127.0.0.1:{direct}", [sys.executable, "-m", __spec__.name]
    with running([*itself, direct]), running([*itself, bare, upstream]):
        for kind in ("anthropic", "compatible"):
            with ExitStack() as stack:
                ours = stack.enter_context(serving(Home.find(), "--upstream", upstream, "--upstream-kind", kind))
                ports = (direct, bare, ours.control.address.port)
                connections = [stack.enter_context(wait_until(lambda port=port: connect(port))) for port in ports]
                for name, size in (("100 KB", 100_000), ("1 MB", 1_000_000)):
                    requests = (request_of(size, number) for number in range(ROUNDS))
                    rounds = [[first_byte(each, request) for each in connections] for request in requests]
                    alone, through_bare, through_us = map(statistics.median, zip(*rounds, strict=True))
                    added, baseline = through_us - alone, through_bare - alone
                    verdict.at_most(f"{kind}, {name}: {added:.2f} ms, bare {baseline:.2f} ms", added / baseline, 1.5)
                assert not ours.control.status().faults
    verdict.exit()


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    app = bare_relay(sys.argv[2]) if sys.argv[2:] else upstream_app
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error", lifespan="off", timeout_keep_alive=900)
