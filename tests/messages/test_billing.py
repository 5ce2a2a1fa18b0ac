"""Streams that fail, break off, are refused, change their model or revise their counts."""

import json

import pytest

from cachepin.messages.reply import read_reply
from cachepin.messages.usage import Usage
from tests.support.raw_server import USAGE, event, message

FIRST = "claude-fable-5"
SECOND = "claude-opus-4-8"
START = event("message_start", message=message(USAGE | {"output_tokens": 1}, model=FIRST))
TEXT = event("content_block_delta", delta={"type": "text_delta", "text": "Well"})
END = event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 5})


def step(model, output, type="message", read=0, creation=1000):
    cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": creation}
    return {"type": type, "model": model, "input_tokens": 3, "output_tokens": output, **cached}


def handover(category):
    block = {"type": "fallback", "to": {"model": SECOND}, "trigger": {"type": "refusal", "category": category}}
    return event("content_block_start", content_block=block)


def ending(*steps):
    return event("message_delta", delta={"stop_reason": "end_turn"}, usage={"iterations": steps})


@pytest.mark.parametrize(
    ("opening", "final", "expected"),
    [
        ({"input_tokens": 6990}, {"cache_creation_input_tokens": 7000}, (0, 7000)),
        ({"input_tokens": 7400, "cache_read_input_tokens": 0}, {"cache_read_input_tokens": 7000}, (400, 7400)),
        ({"input_tokens": 7001}, {"input_tokens": 7001, "cache_read_input_tokens": 7000}, (1, 7001)),
        ({"input_tokens": 7400}, {"input_tokens": 400, "cache_read_input_tokens": 7000}, (400, 7400)),
        ({"input_tokens": 400}, {"cache_read_input_tokens": 7000}, (400, 7400)),
        ({"input_tokens": 9000}, {"input_tokens": 9000, "cache_read_input_tokens": 7000}, (9000, 16000)),
        ({"input_tokens": 9000, "cache_read_input_tokens": 7000}, {"cache_read_input_tokens": 7000}, (9000, 16000)),
    ],
)
def test_a_prompt_that_is_split_only_at_the_end_counts_once(opening, final, expected):
    usage = read_reply(event("message_start", message=message(opening)) + event("message_delta", usage=final)).usage
    assert (usage.input, usage.prompt) == expected


@pytest.mark.parametrize("written", [b"", TEXT])
@pytest.mark.parametrize(("type", "status"), [("overloaded_error", 529), ("rate_limit_error", 429), ("novel", 500)])
def test_an_error_after_the_start_fails_the_call(written, type, status):
    reply = read_reply(START + written + event("error", error={"type": type}))
    assert (reply.id, reply.error_status, reply.usage, reply.unfinished) == ("msg_1", status, Usage(), False)


@pytest.mark.parametrize(
    ("content", "unfinished"),
    [
        (START + TEXT, True),
        (START + TEXT + END[:60], True),
        (START + TEXT + END, False),
        (START + TEXT + event("message_stop"), False),
        (json.dumps(message()).encode(), False),
        (json.dumps(message()).encode()[:-9], True),
    ],
)
def test_a_reply_that_is_cut_is_unfinished(content, unfinished):
    assert read_reply(content).unfinished is unfinished


@pytest.mark.parametrize(
    ("category", "output", "unbilled"), [("cyber", 0, True), (None, 0, True), ("bio", 0, False), ("cyber", 40, False)]
)
def test_which_refusals_are_billed(category, output, unbilled):
    refusal = {"stop_reason": "refusal", "stop_details": {"category": category}}
    streamed = START + event("message_delta", delta=refusal, usage={"output_tokens": output})
    plain = json.dumps(message(USAGE | {"output_tokens": output}, **refusal)).encode()
    for usage in (read_reply(streamed).usage, read_reply(plain).usage):
        assert (usage.unbilled, usage.prompt, usage.output) == (unbilled, 1000, output)


@pytest.mark.parametrize(("category", "output", "billed"), [("cyber", 70, True), ("cyber", 1, False), ("bio", 0, True)])
def test_each_attempt_of_a_fallback_has_its_own_model_and_counts(category, output, billed):
    steps = (step(FIRST, output, read=900, creation=97), step(SECOND, 20, "fallback_message"))
    reply = read_reply(START + handover(category) + ending(*steps))
    assert (reply.model, reply.usage.read, reply.usage.creation, reply.usage.output) == (SECOND, 0, 1000, 20)
    extras = [(extra.model, extra.usage.read, extra.usage.output) for extra in reply.usage.extras]
    assert extras == [(FIRST, 900, output)] * billed


def test_the_answering_models_own_earlier_steps_are_no_declined_attempt():
    last = step(SECOND, 20, "fallback_message", read=1000, creation=50)
    usage = read_reply(START + ending(step(SECOND, 9), last)).usage
    assert (usage.extras, usage.output, usage.creation, usage.prompt, usage.later_reads) == ((), 29, 1050, 1053, 1000)
