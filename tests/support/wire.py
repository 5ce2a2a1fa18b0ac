"""Calls as the proxy would record them, at any time of our choosing."""

import copy
import json

from cachepin.fixes.rewriter import Rewriter, Switches
from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.store import Observations
from cachepin.proxy.capture import Arrival, Capture
from cachepin.proxy.observer import Observer
from cachepin.servers.server import Answers, Server
from cachepin.simulator.breakpoints import BreakpointCache
from tests.support.bodies import MARKER, STAMP, assistant, body, call, encode, filler, result, session, text, tool, user
from tests.support.transcripts import START


class Wire:
    def __init__(self, home, writer):
        self.home, self.writer, self.now = home, writer, START
        self.url = "http://127.0.0.1:9"
        self.cache, self.kind, self.fixes, self.unreported = BreakpointCache(), "anthropic", (), ()

    def send(self, request, *, after=10, betas="", usage=None, message=(), **caller):
        self.now += after
        request = copy.deepcopy(request)
        last = request["messages"][-1]
        blocks = [text(last["content"])] if isinstance(last["content"], str) else last["content"]
        last["content"] = [*blocks[:-1], blocks[-1] | {"cache_control": request["system"][-1].get("cache_control")}]
        upstream, headers = (
            Server(self.url, Answers(self.kind), stated=True),
            session(**caller) | {"anthropic-beta": betas},
        )
        rewrite = Rewriter().rewrite(
            encode(request), headers, upstream, Switches(frozenset(self.fixes)), counting=False
        )
        if usage is None:
            usage, write = self.cache.look_up(json.loads(rewrite.body), betas.split(","), self.now)
            write()
        reported = {name: value for name, value in usage.items() if name not in self.unreported}
        start = {"type": "message_start", "message": {"model": request["model"], "usage": reported, **dict(message)}}
        content = {"type": "content_block_delta", "delta": {"text": "Yes."}}
        answer = bytearray(b"data: %s\n\ndata: %s\n\n" % (encode(start), encode(content)))
        capture = Capture(upstream, headers, encode(request), rewrite, self.now, 200, reply=answer, duration=2.0)
        capture.arrivals.append(Arrival(len(answer), 2.0))
        with self.writer.transaction() as db:
            observations = Observations()
            observations.add_from_the_wire(Observer(print).observe(capture))
            observations.store(db)
            derive(db)
        return usage

    def rebuilds(self):
        with read_ledger(self.home) as ledger:
            return ledger.rebuilds()

    def losses(self):
        return [(rebuild.cause, rebuild.location) for rebuild in self.rebuilds() if rebuild.lost_tokens]


def request(turns, first="start", marker=MARKER, **fields):
    messages = [user(filler(first, 1500))]
    for turn in range(turns):
        messages += [assistant(call(id=f"t{turn}", a=1, b=2)), user(result(filler(turn, 1500), f"t{turn}"))]
    prompt = [text(STAMP), text(filler("role", 2000), **marker), text(filler("place", 2000), **marker)]
    return body(*messages, system=prompt, tools=[tool(name, 800) for name in ("Bash", "Edit", "Read")]) | fields


def counts(read=0, creation=0, uncached=3, hour=False):
    written = {
        "cache_creation_input_tokens": creation,
        "cache_creation": {"ephemeral_1h_input_tokens": creation * hour},
    }
    return {"input_tokens": uncached, "cache_read_input_tokens": read, "output_tokens": 10, **written}
