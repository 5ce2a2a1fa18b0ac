"""Median time added before the first reply byte, beside a bare starlette and httpx relay."""

import itertools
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
from tests.support.bodies import STAMP, assistant, body, call, result, session, system, text, tool, user
from tests.support.processes import free_port, running, serving, wait_until
from tests.support.raw_server import event, message

CONVERSATIONS = 10
TURNS = 12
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


LINE = '    value = load("part", 17)  # one line of a source file\n'


def on_the_wire(request, agent=None):
    content = json.dumps(request, separators=(",", ":")).encode()
    headers = {"host": "127.0.0.1", **session(agent=agent), "anthropic-beta": "a,b", "content-length": len(content)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /v1/messages HTTP/1.1\r\n{head}\r\n".encode() + content


def conversation(size, task):
    """Shaped like a real one: 45 KB of tools and rules, then tool turns, with a system message after every fifth."""
    chance = random.Random(0)
    tools = [tool(f"T{number}", 800) for number in range(12)]
    request = body(user(task), system(LINE * 30), system=[text(STAMP), text(LINE * 100)], tools=tools, stream=True)
    length = len(json.dumps(request))
    for turn in itertools.count(1):
        added = [assistant(call(path=f"f{turn}.py")), user(result(LINE * chance.choice((4, 15, 40, 120))))]
        if turn % 5 == 0:
            added.append(system(LINE * 3))
        request["messages"] += added
        length += len(json.dumps(added))
        if length >= size:
            yield request


def traffic(size):
    """Conversations that begin at `size` and grow by a turn at a time. Gives each request, and whether it is timed.

    Between two turns come a subagent's turn, and a side request that has the main conversation's headers.
    """
    for number in range(CONVERSATIONS):
        main = conversation(size, f"Do task {number}.")
        subagent = conversation(60_000, f"Look into part {number}.")
        for turn in range(TURNS):
            request = next(main)
            yield on_the_wire(request), True
            title = body(user(f"Name session {turn}."), system=[text(STAMP), text(LINE * 20)])
            recap = request | {"messages": [*request["messages"], assistant("Done."), user("Sum that up.")]}
            yield on_the_wire(recap if turn % 4 == 3 else title), False
            yield on_the_wire(next(subagent), agent=f"a{number}"), False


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
                    rounds = []
                    for request, is_timed in traffic(size):
                        times = [first_byte(connection, request) for connection in connections]
                        if is_timed:
                            rounds.append(times)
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
