"""Each parser reads back what its family's real template writes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachepin.engine.decoding.reply import Reply
from cachepin.engine.events import assemble
from cachepin.engine.llama import library
from cachepin.engine.llama.model import open_model
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt.builder import Prompter
from tests.support.bodies import STAMP, assistant, call, result, system, text, tool, user
from tests.support.needs import llama_file
from tests.support.templates import (
    EDIT,
    END_OF_CALLS,
    THINKING,
    as_the_model_writes,
    contents,
    load_template,
    make_request,
    render,
)

pytestmark = pytest.mark.engine
TEMPLATES = list(END_OF_CALLS)
WITHOUT_THINKING = (
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen3-Coder",
    "google-gemma-2-2b-it",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "deepseek-ai-DeepSeek-V3.1",
)
WITH_ONE_CALL_A_TURN = ("openai-gpt-oss-120b",)


awkward_text = st.sampled_from(
    ["  ", "\n", "\t", "é", "🙂", '"', "\\", "3", "true", "None", "{a:1}", "</tool_call>", "<think>", "<|end|>", "x"]
)
code = st.lists(awkward_text, max_size=6).map("".join)
edits = st.lists(st.fixed_dictionaries({"key": code, "n": st.none() | st.floats(-9, 9)}), max_size=2)
edit_arguments = st.fixed_dictionaries(
    {}, optional={"old": code, "new": code, "count": st.integers(), "all": st.booleans(), "edits": edits}
)


def parse(template, request, chunks):
    """The message that the client gets if the model writes these chunks."""
    prompt_end = render(template, request)[-64:]
    reply = Reply(request, template.family.syntax, prompt_end, model="m")
    reply.count_prompt(read=0, prefilled=0)
    for chunk in chunks:
        reply.add(chunk)
    reply.finish(cut_short=False, output_tokens=1)
    return assemble(reply.events.take())


def single_bytes(written):
    return [bytes([byte]) for byte in written]


@pytest.mark.parametrize("name", TEMPLATES)
def test_calls_round_trip_split_at_any_byte(name):
    template = load_template(name)
    request = make_request(user("Go."))
    most_calls = 1 if name in WITH_ONE_CALL_A_TURN else 3

    @settings(max_examples=40)
    @given(st.lists(edit_arguments, min_size=1, max_size=most_calls), st.data())
    def round_trip(inputs, data):
        expected = [("Edit", arguments) for arguments in inputs]
        if name not in WITHOUT_THINKING:
            expected.insert(0, THINKING["thinking"])

        written = as_the_model_writes(template, END_OF_CALLS[name], inputs)
        cut = data.draw(st.integers(0, len(written)))
        in_two = [written[:cut], written[cut:]]
        for chunks in (in_two, single_bytes(written)):
            message = parse(template, request, chunks)
            assert contents(message) == expected
            assert message["stop_reason"] == "tool_use"
            assert "text" not in [block["type"] for block in message["content"]]

    round_trip()


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        (
            "Qwen3.5-4B",
            "hm\n</think>\n\nA <think> tag.\n\n<tool_call>\n<function=Edit>\n<param",
            ["hm", "A <think> tag."],
        ),
        ("Qwen-Qwen3-0.6B", 'Now.\n<tool_call>\n{"name": "Edit", "arguments": {}}', ["Now.", ("Edit", {})]),
        ("meta-llama-Llama-3.1-8B-Instruct", '<|python_tag|>{"name": "Edit", "parameters": {}}', [("Edit", {})]),
        ("meta-llama-Llama-3.1-8B-Instruct", '{"name": "Edith", "age": 3}', ['{"name": "Edith", "age": 3}']),
        ("mistralai-Mistral-Nemo-Instruct-2407", '[TOOL_CALLS][{"name": "Edit", "arguments": {}}]', [("Edit", {})]),
        ("Cohere2MoE", "hm<|END_THINKING|><|START_TEXT|>It is <b><|END_TEXT|>", ["hm", "It is <b>"]),
        (
            "Kimi-K3",
            "hm<|close|>think<|sep|><|open|>response<|sep|>Yes.<|close|>response<|sep|><|close|>message<|sep|>",
            ["hm", "Yes."],
        ),
        (
            "LFM2.5-8B-A1B",
            r"<|tool_call_start|>[Edit(old='it\'s', all=True), Edit()]<|tool_call_end|>",
            [("Edit", {"old": "it's", "all": True}), ("Edit", {})],
        ),
        (
            "openai-gpt-oss-120b",
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>commentary "
            'to=functions.Edit <|constrain|>json<|message|>{"count":1}',
            ["hm", ("Edit", {"count": 1})],
        ),
        ("openai-gpt-oss-120b", "<|channel|>final<|message|>It is <done>.", ["It is <done>."]),
    ],
)
def test_what_models_write_beyond_their_templates(name, written, expected):
    message = parse(load_template(name), make_request(user("Go.")), single_bytes(written.encode()))
    assert contents(message) == expected


def test_a_stop_sequence_ends_the_text_wherever_it_is_split():
    request = make_request(user("Go."), stop_sequences=["END", "ENOUGH"])
    message = parse(load_template("Qwen3-Coder"), request, [b"one EN", b"TRY E", b"N", b"D two"])
    assert message["content"] == [text("one ENTRY ")]
    assert message["stop_sequence"] == "END"


@pytest.mark.parametrize("name", TEMPLATES)
def test_nothing_volatile_or_deferred_enters_the_prefix(name):
    template = load_template(name)
    first = render(template, make_request(user("Go."), system=[text(STAMP), text("Rules.")]))
    assert "billing" not in first
    assert "2026" not in first

    turns = [
        user("Go."),
        assistant(call("Edit")),
        user(result([{"type": "tool_reference", "tool_name": "Late"}, {"type": "image"}])),
        system("A reminder."),
    ]
    later = render(template, make_request(*turns, tools=[tool("Late", defer_loading=True), EDIT]))
    assert later.startswith(first[: first.index("Go.")])
    _, _, after_the_first_turn = later.partition("Go.")
    assert "Late Late" in after_the_first_turn
    assert "cannot see images" in after_the_first_turn
    assert "A reminder." in after_the_first_turn


@pytest.mark.parametrize(
    ("name", "vocabulary_name", "markup"),
    [
        ("Qwen3.5-4B", "qwen35", "<|im_end|><|endoftext|><|im_start|>"),
        ("google-gemma-4-31B-it", "gemma-4", '<turn|><|tool_call><|"|><eos>'),
    ],
)
def test_control_token_text_in_content_stays_text(name, vocabulary_name, markup):
    library.start()
    model = open_model(llama_file(f"ggml-vocab-{vocabulary_name}.gguf"), vocabulary_only=True)
    vocabulary = LlamaVocabulary(model)
    prompter = Prompter(load_template(name), vocabulary)

    def prompt_with(content):
        """It holds the content in five places."""
        turns = [user(content), assistant(call("Edit", old=content)), user(result(content))]
        request = make_request(*turns, system=content, tools=[EDIT | {"description": content}])
        return prompter.prompt(request).tokens.tolist()

    def controls_in(tokens):
        return [token for token in tokens if token in prompter.tokenizer.markup.values()]

    unescaped = prompter.tokenizer.tokenize(markup).tolist()
    assert len(controls_in(unescaped)) >= 3

    tokens = prompt_with(markup)
    assert controls_in(tokens) == controls_in(prompt_with("harmless"))
    spelled = b"".join(vocabulary.pieces[token] for token in tokens).decode()
    inside_json = json.dumps(markup)[1:-1]
    assert sum(spelled.count(form) for form in {markup, inside_json}) == 5
