"""A client keeps waiting through a long prefill."""

import asyncio
import json

import httpx
import pytest
from starlette.responses import Response

from cachepin.engine.decoding.reply import Reply
from cachepin.engine.families import qwen_xml
from cachepin.engine.host import transport
from cachepin.engine.protocol import WorkerAnswer
from cachepin.engine.request import read_request
from tests.support.bodies import body, encode
from tests.support.client import claude
from tests.support.raw_server import event


def test_a_silent_worker_is_covered_by_pings(monkeypatch):
    monkeypatch.setattr(transport, "PING_SECONDS", 0.01)
    heard_three_events = asyncio.Event()

    class SlowHost:
        async def ask(self, action, content):
            yield WorkerAnswer(streamed=True)
            await heard_three_events.wait()
            yield WorkerAnswer(events=[{"type": "message_stop"}], done=True)

    async def listen():
        request = httpx.Request("POST", "http://local-model/v1/messages")
        response = await transport.EngineTransport(SlowHost()).handle_async_request(request)
        first_lines = []
        async for chunk in response.aiter_raw():
            first_lines.append(chunk.splitlines()[0])
            if len(first_lines) == 3:
                heard_three_events.set()
        return first_lines

    first_lines = asyncio.run(listen())
    assert first_lines[:3] == [b"event: ping"] * 3
    assert first_lines[-1] == b"event: message_stop"


@pytest.mark.parametrize("thinking", ["adaptive", "disabled"])
@pytest.mark.client
def test_the_real_client_takes_empty_deltas_before_the_prompt_is_counted(host, thinking):
    request = read_request(encode(body(thinking={"type": thinking})))
    reply = Reply(request, qwen_xml.FAMILY.syntax, prompt_end="", model="m")
    reply.keep_alive()
    reply.count_prompt(read=900, prefilled=100)
    reply.add(b"Worth the wait.")
    reply.finish(cut_short=False, output_tokens=4)

    stream = event("ping") + b"".join(event(**fields) for fields in reply.events.take())
    url = host(Response(stream, media_type="text/event-stream"))
    result = json.loads(claude("2.1.358", "Hello.", "--output-format", "json", url=url).stdout)
    assert result["result"] == "Worth the wait."
    assert result["usage"]["cache_read_input_tokens"] == 900
