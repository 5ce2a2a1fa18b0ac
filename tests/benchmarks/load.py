"""200 streams at once, and 20,000 requests in all."""

import asyncio
import hashlib
import multiprocessing
import time

import httpx
import psutil
from starlette.requests import Request
from starlette.responses import StreamingResponse

from cachepin.config.paths import Home
from cachepin.ledger.read.reader import read_ledger
from cachepin.simulator.hosting import hosted
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import STAMP, body, encode, filler, session, user
from tests.support.processes import cachepin_json, serving
from tests.support.raw_server import event, message

STREAMS, ROUNDS, EACH = 200, 5, 20


def chunks_for(name):
    deltas = (
        event("content_block_delta", text=hashlib.sha256(f"{name}{n}".encode()).hexdigest() * 8) for n in range(5)
    )
    return [event("message_start", message=message(id=name)), *deltas, event("message_stop")]


async def upstream(scope, receive, send):
    await (request := Request(scope, receive)).body()

    async def slowly():
        for chunk in chunks_for(request.headers["x-name"]):
            yield chunk
            await asyncio.sleep(0.02)

    await StreamingResponse(slowly(), media_type="text/event-stream")(scope, receive, send)


def serve_upstream(pipe):
    with hosted(upstream) as url:
        pipe.send(url)
        pipe.recv()


async def stream_after_stream(url, round, number):
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=120) as client:
        for turn in range(EACH):
            name = f"{round}-{number}-{turn}"
            content = encode(body(user(filler(name, 5000)), system=STAMP))
            answer = await client.post(
                f"{url}/v1/messages", content=content, headers=session(f"s{number}") | {"x-name": name}
            )
            assert answer.content == b"".join(chunks_for(name))


async def one_round(url, round):
    await asyncio.gather(*(stream_after_stream(url, round, number) for number in range(STREAMS)))


def main():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_upstream, args=(theirs,), daemon=True).start()
    with serving(Home.find(), "--upstream", ours.recv(), "--upstream-kind", "compatible") as service:
        process, samples, start = psutil.Process(service.process.pid), [], time.perf_counter()
        for round in range(ROUNDS):
            asyncio.run(one_round(service.url, round))
            time.sleep(1)
            with read_ledger(Home.find()) as ledger:  # what a kill at this moment would leave
                assert ledger.db.execute("SELECT count(*) FROM calls").fetchone() == (STREAMS * EACH * (round + 1),)
            samples.append((process.memory_info().rss / 2**20, process.num_fds()))
        seconds, counted = time.perf_counter() - start, cachepin_json("report")["totals"]["requests"]
    print(
        f"{counted:,} calls counted in {seconds:.0f} s; MB and open files:",
        *(f"{mb:.0f}/{files}" for mb, files in samples),
    )
    assert counted == STREAMS * ROUNDS * EACH
    verdict = Verdict()
    verdict.at_most("memory after 20,000 against after 8,000", samples[-1][0] / samples[1][0], 1.1)
    verdict.at_most("open files, likewise", samples[-1][1] / samples[1][1], 1.1)
    verdict.exit()


if __name__ == "__main__":
    main()
