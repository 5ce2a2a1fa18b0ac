import pytest

from cachepin.usage.model_choice import largest_choice, model_choices
from tests.support.transcripts import reply, report, write

LATELY = 1_797_000_000


def test_the_same_tokens_are_priced_on_the_next_cheaper_model_by_project_and_agent_type(home):
    usage = {"input_tokens": 0, "output_tokens": 1_000_000}
    write(
        reply(0, 1_000_000, 0, model="claude-opus-5", usage=usage, start=LATELY),
        reply(1, 10, 0, model="claude-haiku-4-5", usage=usage, start=LATELY),
        reply(2, 0, 0, model="qwen3-coder", usage=usage, start=LATELY),
    )
    write(reply(0, 0, 200_000, usage=usage, start=LATELY, session="s2", cwd="/work/blog"), name="s2.jsonl")
    found = report(home)
    opus, sonnet = choices = model_choices(found.slices)
    assert opus == ("/work/shop", "shop", "main", "claude-opus-5", "claude-sonnet-5-5", 25.5, pytest.approx(10.1))
    # Above 100,000 tokens, that Haiku costs five times as much.
    assert (sonnet.project_name, sonnet.cheaper_usd) == ("blog", pytest.approx(5 * (0.2 * 0.125 + 0.5)))
    assert largest_choice(choices, found.totals).startswith("$25.50 of $46.25 went to claude-opus-5.")
