"""Claude Code 2.1.358 against a real llama-server, with the Qwen3.5 template on a tiny random model.

Such a model calls no tool, so the client is given scripted content. Every prompt and every
usage figure is the server's own.
"""

import json
from itertools import pairwise

import pytest

from cachepin.simulator.server import say, stream_events, think, use_tool
from tests.support.client import claude, turns_so_far
from tests.support.llama_server import llama_server
from tests.support.raw_server import event, message
from tests.support.tap import Tap

pytestmark = [pytest.mark.client, pytest.mark.engine]


def short_replies(raw):
    return json.dumps(json.loads(raw) | {"max_tokens": 4}).encode()


def thinking_tool_turns(raw, _):
    turn = turns_so_far(json.loads(raw))
    content = [think(f"Step {turn}."), use_tool("Bash", command=f"seq {turn + 1}")] if turn < 7 else [say("Done.")]
    reply = message(id=f"msg_{turn}", content=content, stop_reason="tool_use" if turn < 7 else "end_turn")
    return b"".join(event(**fields) for fields in stream_events(reply))


def prompt_size(call):
    return call.usage["input_tokens"] + call.usage["cache_read_input_tokens"]


@pytest.fixture(params=["tiny-llama", "tiny-qwen35"])
def server(stack, request):
    return stack.enter_context(llama_server(request.param, "-c", "65536"))


def test_without_us_the_first_request_is_refused(server, host):
    tap = Tap(server, short_replies)
    claude("2.1.358", "Hello.", url=host(tap), check=False, CLAUDE_CODE_MAX_RETRIES="0")
    assert tap.calls[0].status == 500 and b"System message" in tap.calls[0].reply


def test_with_us_turns_with_thinking_and_system_messages_keep_the_cache(server, serve, host):
    tap = Tap(serve(server, "--upstream-kind", "compatible").url, short_replies, thinking_tool_turns)
    claude("2.1.358", "Do the task.", url=host(tap))
    assert [call.status for call in tap.calls] == [200] * 8
    assert [turn["role"] for turn in json.loads(tap.calls[-1].raw)["messages"]].count("system") >= 2
    reuse = [later.usage["cache_read_input_tokens"] / prompt_size(earlier) for earlier, later in pairwise(tap.calls)]
    print(f"\nworst follow-up turn: {min(reuse):.2%}")
    assert min(reuse) >= 0.99


@pytest.mark.parametrize("pin", ["--no-pin-stamp", "--pin-stamp"])
def test_a_second_session_reads_most_of_its_first_prompt(server, serve, host, pin):
    tap = Tap(serve(server, "--upstream-kind", "compatible", pin).url, short_replies, lambda raw, _: done(raw))
    for prompt in ("First, say hello to me.", "Now a different question, please."):
        claude("2.1.358", prompt, url=host(tap))
    read, size = tap.calls[-1].usage["cache_read_input_tokens"], prompt_size(tap.calls[-1])
    print(f"\n{pin}: {read:,} of {size:,}")
    assert (read / size >= 0.75) == (pin == "--pin-stamp")


def done(raw):
    reply = message(id=f"msg_{hash(raw)}", content=[say("Done.")], stop_reason="end_turn")
    return b"".join(event(**fields) for fields in stream_events(reply))
