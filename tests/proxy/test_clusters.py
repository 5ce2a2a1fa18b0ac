"""The two fixes for a team's cluster."""

import asyncio
import gzip
import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cachepin.fixes.overflow import reword
from cachepin.proxy.rewording import reworded_chunks
from tests.support.bodies import body, session
from tests.support.overflow import SGLANG, failing_stream
from tests.support.processes import cachepin
from tests.support.raw_server import STREAM_HEAD, RawServer, event

REWORDED = "prompt is too long: 9000 tokens > 8186 maximum"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (SGLANG, REWORDED),
        (
            "maximum context length is 8192 tokens. 8000 tokens from the input and 400 tokens for the completion",
            "8000 tokens > 7792",
        ),
        (
            "maximum context length is 900 tokens. You requested 100 output tokens and at least 801 input tokens",
            "801 tokens > 800",
        ),
        (
            "maximum context length is 900 tokens. 1000 tokens (950 in the messages, 50 in the completion)",
            "950 tokens > 850",
        ),
        ("request (9000 tokens) exceeds the available context size (8186 tokens), try increasing it", REWORDED),
        (
            "maximum context length is 32768 tokens. You requested 32000 output tokens and 9000 input tokens",
            "9000 + 32000 > 32768",
        ),
        ('{"detail":"Prompt too long: 9000 tokens exceeds max context window of 8186 tokens"}', REWORDED),
        ("Trying to keep the first 9000 tokens. The model is loaded with context length of only 8186 tokens", REWORDED),
        ("The tokens to keep are greater than the context length (n_keep: 9000>= n_ctx: 8186)", REWORDED),
        ('{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8186}', REWORDED),
        ("Requested tokens (9000) exceed context window of 8186", REWORDED),
        ("Prompt has 9,000 tokens, but the configured context size is 8,186 tokens", REWORDED),
        ("prompt too long; exceeded max context length by 814 tokens", "prompt is too long"),
        ("the input length exceeds the context length", "prompt is too long"),
        ("Prompt exceeds maximum context length", "prompt is too long"),
        ('{"code":"context_length_exceeded"}', "prompt is too long"),
        ("max_tokens exceeds the model's context length", None),
        ("input length and `max_tokens` exceed context limit: 100 + 9000 > 8186", None),
        ("Failed to load the model with a context length of 8186", None),
        ("The image exceeds the maximum size", None),
        ("Rate limit: 30000 input tokens per minute", None),
        (REWORDED, None),
    ],
)
def test_each_servers_words(error, expected):
    assert expected in reword(error) if expected else reword(error) is None


@pytest.mark.parametrize("form", ["plain", "gzip", "stream"])
@pytest.mark.parametrize(("kind", "switch"), [("compatible", "on"), ("compatible", "off"), ("anthropic", "on")])
@pytest.mark.slow
def test_an_overflow_is_reworded_only_for_another_model(serve, stack, form, kind, switch):
    def answer(request):
        error = json.dumps({"error": {"message": SGLANG}}).encode()
        if form == "stream":
            request.connection.sendall(STREAM_HEAD)
            request.chunk(failing_stream(SGLANG))
            request.chunk(b"")
        elif form == "gzip":
            request.reply(gzip.compress(error), 500, content_encoding="gzip")
        else:
            request.reply(error, 400)

    cachepin("config", "overflow", switch)
    proxy = serve(stack.enter_context(RawServer(answer)).url, "--upstream-kind", kind)
    answered = proxy.post("/v1/messages", json=body())
    is_reworded = (kind, switch) == ("compatible", "on")
    assert (REWORDED in answered.text, SGLANG in answered.text) == (is_reworded, not is_reworded)
    assert answered.status_code == {"stream": 200, "plain": 400, "gzip": 400 if is_reworded else 500}[form]


@given(st.sampled_from([SGLANG, "Overloaded"]), st.sampled_from([b"\n", b"\r\n"]), st.lists(st.integers(0, 300)))
def test_a_stream_may_be_cut_anywhere_and_only_the_error_changes(words, line_end, cuts):
    quoting = event("content_block_delta", delta={"text": f"\nevent: error {SGLANG}"})
    stream = (quoting + failing_stream(words)).replace(b"\n", line_end)

    async def chunks():
        edges = sorted(cuts)
        for start, end in zip([0, *edges], [*edges, None], strict=True):
            yield stream[start:end]

    async def passed():
        return b"".join([chunk async for chunk in await reworded_chunks(httpx.Response(200, content=chunks()), reword)])

    result = asyncio.run(passed())
    if words == SGLANG:
        assert result.startswith(stream[: stream.rindex(b"event: error")]) and REWORDED.encode() in result
        assert result.replace(b"\r", b"").endswith(b"}\n\n" + event("message_stop"))
    else:
        assert result == stream


@pytest.mark.parametrize(
    ("kind", "switch", "own", "expected"),
    [
        ("compatible", "on", {}, "s1"),
        ("compatible", "on", {"x-session-id": "mine"}, "mine"),
        ("compatible", "off", {}, None),
        ("anthropic", "on", {}, None),
    ],
)
@pytest.mark.slow
def test_the_session_is_named_for_a_router(serve, stack, kind, switch, own, expected):
    router = stack.enter_context(RawServer())
    cachepin("config", "affinity", switch)
    serve(router.url, "--upstream-kind", kind).post("/v1/messages", json=body(), headers=session(agent="a") | own)
    assert router.received[-1].headers.get("x-session-id") == expected
