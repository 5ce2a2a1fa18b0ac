"""Each parser reads back what its family's real template writes."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachepin.engine.decoding.reply import Reply
from cachepin.engine.events import assemble
from cachepin.engine.llama import library
from cachepin.engine.llama.model import open_model
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt.builder import Prompter
from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.prompt.template import Template
from cachepin.engine.request import read_request
from tests.support.bodies import STAMP, assistant, body, call, encode, result, system, text, tool, user
from tests.support.needs import llama_file

# Each template, and the token with which its model ends a turn of calls.
END_OF_CALLS = {
    "Qwen-Qwen2.5-7B-Instruct": "<|im_end|>",
    "Qwen-Qwen3-0.6B": "<|im_end|>",
    "Qwen3-Coder": "<|im_end|>",
    "Qwen3.5-4B": "<|im_end|>",
    "GLM-4.6": "<|observation|>",
    "GLM-4.7-Flash": "<|observation|>",
    "openai-gpt-oss-120b": "<|call|>",
    "google-gemma-4-31B-it": "<|tool_response>",
    "google-gemma-2-2b-it": "<end_of_turn>",
    "ByteDance-Seed-OSS": "<seed:eos>",
    "muse-glimmer": "<|eot|>",
    "mistralai-Ministral-3-14B-Reasoning-2512": "</s>",
    "Mistral-Small-3.2-24B-Instruct-2506": "</s>",
    "unsloth-mistral-Devstral-Small-2507": "</s>",
    "deepseek-ai-DeepSeek-V3.1": "<｜end▁of▁sentence｜>",
    "deepseek-ai-DeepSeek-V3.2": "<｜end▁of▁sentence｜>",
    "deepseek-ai-DeepSeek-V4": "<｜end▁of▁sentence｜>",
    "MiniMax-M2": "[e~[",
}
TEMPLATES = list(END_OF_CALLS)
WITHOUT_THINKING = (
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen3-Coder",
    "google-gemma-2-2b-it",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "deepseek-ai-DeepSeek-V3.1",
)
WITH_ONE_CALL_A_TURN = ("openai-gpt-oss-120b",)

EDIT_PARAMETERS = {
    "old": {"type": "string"},
    "new": {"type": "string"},
    "count": {"type": "integer"},
    "all": {"type": "boolean"},
    "edits": {"type": "array"},
}
EDIT = tool("Edit", input_schema={"type": "object", "properties": EDIT_PARAMETERS})
THINKING = {"type": "thinking", "thinking": "Let me look: é.", "signature": "s"}

awkward_text = st.sampled_from(
    ["  ", "\n", "\t", "é", "🙂", '"', "\\", "3", "true", "None", "{a:1}", "</tool_call>", "<think>", "<|end|>", "x"]
)
code = st.lists(awkward_text, max_size=6).map("".join)
edits = st.lists(st.fixed_dictionaries({"key": code, "n": st.none() | st.floats(-9, 9)}), max_size=2)
edit_arguments = st.fixed_dictionaries(
    {}, optional={"old": code, "new": code, "count": st.integers(), "all": st.booleans(), "edits": edits}
)


def load_template(name):
    return Template(llama_file(f"templates/{name}.jinja").read_text("utf-8"), eos="</s>")


def make_request(*messages, **fields):
    fields = {"tools": [EDIT], "thinking": {"type": "adaptive"}, "system": "Rules.", **fields}
    return read_request(encode(body(*messages, **fields)))


def render(template, request):
    return template.render(as_chat(request), thinks=True)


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


def contents(message):
    """Each block's text or thinking, or its tool and arguments."""
    found = []
    for block in message["content"]:
        if block["type"] == "tool_use":
            found.append((block["name"], block["input"]))
        else:
            found.append(block[block["type"]])
    return found


def as_the_model_writes(template, end_of_calls, inputs):
    """Cuts a turn of thinking and calls out of a conversation that the template has rendered."""
    calls = [call("Edit", f"t{number}", **arguments) for number, arguments in enumerate(inputs)]
    results = [result("ok", one["id"]) for one in calls]
    before = render(template, make_request(user("Go.")))
    after = render(template, make_request(user("Go."), assistant(THINKING, *calls), user(*results)))
    prompt = os.path.commonprefix([before, after])  # noqa: RUF071
    turn, _, _ = after.removeprefix(prompt).partition(end_of_calls)
    return turn.encode()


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
            ["hm", "A <think> tag.<tool_call>\n<function=Edit>\n<param"],
        ),
        ("Qwen-Qwen3-0.6B", 'Now.\n<tool_call>\n{"name": "Edit", "arguments": "{}"}', ["Now.", ("Edit", {})]),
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
