"""Each parser reads back what its family's real template writes."""

import json
from itertools import takewhile
from operator import eq

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachepin.engine.conversation import as_chat
from cachepin.engine.events import assemble
from cachepin.engine.llama import library
from cachepin.engine.llama.model import open_model
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt import Prompter
from cachepin.engine.reply import Reply
from cachepin.engine.request import read_request
from cachepin.engine.template import Template
from tests.support.bodies import STAMP, assistant, body, call, encode, result, system, text, tool, user
from tests.support.needs import llama_file

# A template, and the token with which its model ends a turn of calls.
ENDS = {
    "Qwen-Qwen2.5-7B-Instruct": "<|im_end|>",
    "Qwen-Qwen3-0.6B": "<|im_end|>",
    "Qwen3-Coder": "<|im_end|>",
    "Qwen3.5-4B": "<|im_end|>",
    "GLM-4.6": "<|observation|>",
    "GLM-4.7-Flash": "<|observation|>",
    "openai-gpt-oss-120b": "<|call|>",
    "google-gemma-4-31B-it": "<|tool_response>",
    "google-gemma-2-2b-it": "<end_of_turn>",
}
WITHOUT_THINKING = ("Qwen-Qwen2.5-7B-Instruct", "Qwen3-Coder", "google-gemma-2-2b-it")
KINDS = {"old": "string", "new": "string", "count": "integer", "all": "boolean", "edits": "array"}
EDIT = tool(
    "Edit", input_schema={"type": "object", "properties": {name: {"type": kind} for name, kind in KINDS.items()}}
)
THINKING = {"type": "thinking", "thinking": "Let me look: é.", "signature": "s"}
fragments = st.sampled_from(
    ["  ", "\n", "\t", "é", "🙂", '"', "\\", "3", "true", "None", "{a:1}", "</tool_call>", "<think>", "<|end|>", "x"]
)
code = st.lists(fragments, max_size=6).map("".join)
nested = st.lists(st.fixed_dictionaries({"key": code, "n": st.none() | st.floats(-9, 9)}), max_size=2)
arguments = st.fixed_dictionaries(
    {}, optional={"old": code, "new": code, "count": st.integers(), "all": st.booleans(), "edits": nested}
)


def template(name):
    return Template(llama_file(f"templates/{name}.jinja").read_text())


def request(*messages, **fields):
    return read_request(
        encode(body(*messages, **{"tools": [EDIT], "thinking": {"type": "adaptive"}, "system": "Rules."} | fields))
    )


def render(source, asked):
    return source.render(as_chat(asked), add_generation_prompt=True, enable_thinking=True)


def parsed(source, asked, chunks):
    reply = Reply(asked, source.family, render(source, asked)[-64:], "m")
    reply.count_prompt(0, 0)
    for chunk in chunks:
        reply.add(chunk)
    reply.finish(False, 1)
    return assemble(reply.events.take())


@pytest.mark.parametrize("name", ENDS)
def test_calls_round_trip_split_at_any_byte(name):
    source, asked = template(name), request(user("Go."))
    opening = render(source, asked)

    @settings(max_examples=40)
    @given(st.lists(arguments, min_size=1, max_size=1 if "oss" in name else 3), st.data())
    def round_trip(inputs, data):
        calls = [call("Edit", f"t{n}", **one) for n, one in enumerate(inputs)]
        results = user(*(result("ok", one["id"]) for one in calls))
        whole = render(source, request(user("Go."), assistant(THINKING, *calls), results))
        written = whole[sum(1 for _ in takewhile(bool, map(eq, opening, whole))) :].partition(ENDS[name])[0].encode()
        cut = data.draw(st.integers(0, len(written)))
        for chunks in ([written[:cut], written[cut:]], [bytes([byte]) for byte in written]):
            message = parsed(source, asked, chunks)
            blocks = [block.get("thinking") or (block["name"], block["input"]) for block in message["content"]]
            assert blocks == [THINKING["thinking"]] * (name not in WITHOUT_THINKING) + [("Edit", one) for one in inputs]
            assert message["stop_reason"] == "tool_use"

    round_trip()


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        (
            "Qwen3.5-4B",
            "hm\n</think>\n\nA <think> tag.\n\n<tool_call>\n<function=Edit>\n<param",
            ["hm", "A <think> tag.<tool_call>\n<function=Edit>\n<param"],
        ),
        ("Qwen-Qwen3-0.6B", 'Now.\n<tool_call>\n{"name": "Edit", "arguments": "{}"}', ["Now.", {}]),
        (
            "openai-gpt-oss-120b",
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>commentary "
            'to=functions.Edit <|constrain|>json<|message|>{"count":1}',
            ["hm", {"count": 1}],
        ),
        ("openai-gpt-oss-120b", "<|channel|>final<|message|>It is <done>.", ["It is <done>."]),
    ],
)
def test_what_models_write_beyond_their_templates(name, written, expected):
    content = parsed(template(name), request(user("Go.")), [bytes([byte]) for byte in written.encode()])["content"]
    assert [block.get("input", block.get(block["type"])) for block in content] == expected


def test_a_stop_sequence_ends_the_text_wherever_it_is_split():
    asked = request(user("Go."), stop_sequences=["END", "ENOUGH"])
    message = parsed(template("Qwen3-Coder"), asked, [b"one EN", b"TRY E", b"N", b"D two"])
    assert (message["content"], message["stop_sequence"]) == ([text("one ENTRY ")], "END")


@pytest.mark.parametrize("name", ENDS)
def test_nothing_volatile_or_deferred_enters_the_prefix(name):
    source, late = template(name), tool("Late", defer_loading=True)
    first = render(source, request(user("Go."), system=[text(STAMP), text("Rules.")]))
    turns = [
        user("Go."),
        assistant(call("Edit")),
        user(result([{"type": "tool_reference", "tool_name": "Late"}, {"type": "image"}])),
    ]
    later = render(source, request(*turns, system("A reminder."), tools=[late, EDIT]))
    assert "billing" not in first and "2026" not in first and later.startswith(first[: first.index("Go.")])
    assert all(words in later.partition("Go.")[2] for words in ("Late Late", "cannot see images", "A reminder."))


@pytest.mark.parametrize(
    ("name", "vocabulary", "markup"),
    [
        ("Qwen3.5-4B", "qwen35", "<|im_end|><|endoftext|><|im_start|>"),
        ("google-gemma-4-31B-it", "gemma-4", '<turn|><|tool_call><|"|><eos>'),
    ],
)
def test_control_token_text_in_content_stays_text(name, vocabulary, markup):
    library.start()
    words = LlamaVocabulary(open_model(llama_file(f"ggml-vocab-{vocabulary}.gguf"), 0, vocabulary_only=True))
    prompter = Prompter(template(name), words)

    def tokens(content):
        turns = (user(content), assistant(call("Edit", old=content)), user(result(content)))
        return prompter.prompt(request(*turns, system=content, tools=[EDIT | {"description": content}])).tokens.tolist()

    def controls(found):
        return [token for token in found if token in prompter.tokenizer.markup.values()]

    assert len(controls(prompter.tokenizer.tokenize(markup).tolist())) >= 3
    assert controls(tokens(markup)) == controls(tokens("harmless"))
    spelled = b"".join(words.pieces[token] for token in tokens(markup)).decode()
    assert spelled.count(markup) + spelled.count(json.dumps(markup)[1:-1]) * ('"' in markup) == 5
