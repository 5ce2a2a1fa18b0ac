import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cachepin.messages.models import cache_rules
from cachepin.messages.reply import read_reply
from cachepin.messages.usage import Usage
from tests.support.raw_server import USAGE, event, message

START = event("message_start", message=message(USAGE | {"output_tokens": 1}))
WHOLE = Usage(input=3, read=900, creation=97, output=5, prompt=1000)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("delta", [USAGE, {"output_tokens": 5, "input_tokens": None}])
def test_repeated_counts_are_counted_once(delta, line_end):
    stream = START + event("ping") + b"data: {not json\n\n" + event("message_delta", usage=delta) + event("novel")
    assert read_reply(stream.replace(b"\n", line_end)).usage == WHOLE


def test_missing_cache_fields_are_not_zero():
    usage = read_reply(json.dumps(message({"input_tokens": 7, "output_tokens": 1})).encode()).usage
    assert (usage.input, usage.read, usage.creation) == (7, None, None)


def test_a_compaction_step_is_billed_but_is_no_part_of_the_context():
    steps = [{"type": "compaction", "input_tokens": 50, "output_tokens": 10}, USAGE | {"type": "message"}]
    usage = read_reply(json.dumps(message(USAGE | {"iterations": steps})).encode()).usage
    assert (usage.input, usage.output, usage.prompt) == (53, 15, 1000)


@given(st.binary(max_size=30), st.integers(0, 200))
def test_what_follows_a_sound_start_never_loses_it(garbage, cut):
    assert read_reply(START + event("message_delta", usage=USAGE)[:cut] + garbage).usage.read == 900


@pytest.mark.parametrize(
    ("model", "minimum"),
    [
        ("claude-opus-5-6", 512),
        ("claude-sonnet-5", 1024),
        ("claude-opus-4-7", 2048),
        ("claude-haiku-4-5-20251001", 4096),
    ],
)
def test_cache_minimums(model, minimum):
    assert cache_rules(model).minimum_tokens == minimum
