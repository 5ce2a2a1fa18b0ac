import asyncio
import json

import httpx
import pytest
from starlette.responses import Response

from cachepin.engine import transport
from cachepin.engine.families import qwen_xml
from cachepin.engine.protocol import Answer
from cachepin.engine.reply import Reply
from cachepin.engine.request import read_request
from tests.support.bodies import body, encode
from tests.support.client import claude
from tests.support.raw_server import event


def test_a_silent_worker_is_covered_by_pings(monkeypatch):
    monkeypatch.setattr(transport, "PING_SECONDS", 0.01)
    heard = asyncio.Event()

    class SlowHost:
        async def ask(self, action, content):
            yield Answer(streamed=True)
            await heard.wait()
            yield Answer(events=[{"type": "message_stop"}], done=True)

    async def listen():
        request, names = httpx.Request("POST", "http://local-model/v1/messages"), []
        async for chunk in (await transport.EngineTransport(SlowHost()).handle_async_request(request)).aiter_raw():
            names.append(chunk.split()[1])
            if len(names) == 3:
                heard.set()
        return names

    names = asyncio.run(listen())
    assert names[:3] == [b"ping"] * 3 and names[-1] == b"message_stop"


@pytest.mark.parametrize("thinking", ["adaptive", "disabled"])
def test_the_real_client_takes_empty_deltas_before_the_prompt_is_counted(host, thinking):
    reply = Reply(read_request(encode(body(thinking={"type": thinking}))), qwen_xml.FAMILY, "", "m")
    reply.keep_alive()
    reply.count_prompt(900, 100)
    reply.add(b"Worth the wait.")
    reply.finish(False, 4)
    stream = Response(
        event("ping") + b"".join(event(**one) for one in reply.events.take()), media_type="text/event-stream"
    )
    result = json.loads(claude("2.1.358", "Hello.", "--output-format", "json", url=host(stream)).stdout)
    assert (result["result"], result["usage"]["cache_read_input_tokens"]) == ("Worth the wait.", 900)
