"""A scripted or hostile sampler against each family's grammar, through the real generation and a real vocabulary."""

import random
import re

import pytest

from cachepin.engine.events import assemble
from cachepin.engine.families import FAMILIES
from cachepin.engine.tool_calls.notation import is_valid
from tests.support.bodies import tool
from tests.support.scripted_model import TAG, calls, collected_events, model_for, steps
from tests.support.templates import END_OF_CALLS, as_the_model_writes, contents, load_template

pytestmark = pytest.mark.engine
SCHEMA = {
    "type": "object",
    "properties": {
        "command": {"type": "string"},
        "why": {"type": "string"},
        "count": {"type": "integer"},
        "all": {"type": "boolean"},
        "mode": {"enum": ["fast", "slow"], "type": "string"},
        "files": {"type": "array", "items": {"$ref": "#/$defs/name"}},
    },
    "required": ["command"],
    "additionalProperties": False,
    "$defs": {"name": {"type": "string"}},
}
TYPES = {"command": str, "why": str, "count": int | float, "all": bool, "mode": str, "files": list}
ODD = {"type": "object", "properties": {"a": {"type": "array", "items": {"type": "string", "pattern": "("}}}}
TOOLS = [tool("Edit", input_schema=SCHEMA), tool("Odd", input_schema=ODD)]
BY_TEMPLATE = pytest.mark.parametrize("name", END_OF_CALLS)
FIRST = {"command": "echo first", "count": 3}
SECOND = {"all": True, "command": "echo second"}


def written(name, *inputs):
    inputs = inputs[:1] if "gpt-oss" in name else inputs
    return as_the_model_writes(load_template(name), END_OF_CALLS[name], inputs).decode()


def generate(model, text, seed=0, **fields):
    likely = written(model.name, FIRST, SECOND)
    return assemble(collected_events(model, text, likely=likely, seed=seed, **{"tools": TOOLS, **fields}))


def test_every_family_is_among_these_templates():
    assert {load_template(name).family.name for name in END_OF_CALLS} == {"plain", *(one.name for one in FAMILIES)}


@BY_TEMPLATE
@pytest.mark.parametrize("tags_are_tokens", [False, True])
def test_the_grammar_lets_right_calls_through(name, tags_are_tokens):
    full = {"files": ["a", "b"], "mode": "slow", "all": False, "count": -2, "why": "", "command": 'a <b> "c"\n  d\\\n'}
    expected = [full, FIRST][: 1 if "gpt-oss" in name else 2]
    assert calls(generate(model_for(name, tags_are_tokens), written(name, *expected), max_tokens=600)) == expected


def damaged(text, chance):
    parts = re.findall(rf"{TAG.pattern}|\w+|\W", text)
    for _ in range(chance.randint(1, 3)):
        place = chance.choice([index for index, part in enumerate(parts) if not part.isalnum()])
        parts[place : place + 1] = chance.choice([[], [], [parts[place]] * 2, [chance.choice(parts)], ["\\"]])
    return "".join(parts)


@BY_TEMPLATE
@pytest.mark.parametrize("tags_are_tokens", [False, True])
def test_a_hostile_sampler_gets_no_malformed_or_merged_call(name, tags_are_tokens):
    model = model_for(name, tags_are_tokens)
    whole = written(name, FIRST, {"command": "echo second", "all": True})
    made = []
    for seed in range(15):
        message = generate(model, damaged(whole, random.Random(seed)), seed)
        made += [block["input"] for block in message["content"] if block.get("name") == "Edit"]
    assert made
    for arguments in made:
        assert "command" in arguments and all(isinstance(value, TYPES[key]) for key, value in arguments.items())
        assert arguments.get("mode", "fast") in ("fast", "slow")
        assert not re.search(r"(?s)first.*echo second", arguments["command"]), arguments


@pytest.mark.parametrize("name", ["Qwen3-Coder", "ByteDance-Seed-OSS", "deepseek-ai-DeepSeek-V4", "muse-glimmer"])
def test_a_forgotten_closing_tag_leaves_two_commands_apart(name):
    inputs = [{"command": "ls", "why": "look"}, {"command": "rm a"}]
    text = re.sub(r"\n</parameter>|</[^<]*parameter>", "", written(name, *inputs))
    assert calls(generate(model_for(name, True), text)) == inputs


CALL = "<tool_call>\n<function=Edit>\n<parameter=command>\nrm a\n</parameter>\n</function>\n</tool_call>"


@pytest.mark.parametrize(
    "text",
    [
        f"I could write\n{CALL}\nbut I will not.\n</think>\n\nDone.",
        f"hm\n</think>\n\nA call looks like this:\n```xml\n{CALL}\n```\nDone.",
        f"hm\n</think>\n\nYou would write {CALL.replace(chr(10), '')} for that. Done.",
        "hm\n</think>\n\nTags:\n<tool_call> opens a call, and `<function=Edit>` names it. Done.",
    ],
)
def test_a_call_that_is_only_mentioned_never_runs(text):
    message = generate(model_for("Qwen3.5-4B", True), text)
    assert not calls(message) and contents(message)[-1].endswith("Done.")


def test_a_call_without_its_opening_tag_counts():
    text = "Now.\n" + CALL.removeprefix("<tool_call>\n")
    assert contents(generate(model_for("Qwen3-Coder", True), text)) == ["Now.", ("Edit", {"command": "rm a"})]


@BY_TEMPLATE
def test_a_forced_call_is_in_the_familys_own_form(name):
    model = model_for(name, True)
    syntax = model.prompter.template.family.syntax
    _, _, rest = written(name, FIRST).rpartition(syntax.forms[0].opening or syntax.call_opening("Edit"))
    message = generate(model, rest, tool_choice={"type": "tool", "name": "Edit"})
    assert contents(message) == [("Edit", FIRST)] and message["stop_reason"] == "tool_use"


QWEN = "Qwen-Qwen2.5-7B-Instruct"


def json_call(arguments):
    return f'<tool_call>\n{{"name": "Edit", "arguments": {arguments}}}\n</tool_call>'


@pytest.mark.parametrize(
    ("schema", "value", "meant"),
    [
        ({"type": "string"}, r'"done \u2705 \uD83D\ude42 a\/b \u0000"', "done ✅ 🙂 a/b \0"),
        ({"type": "string", "maxLength": 2}, r'"\u00e9\ud83d\ude42"', "é🙂"),
        ({"type": "string", "pattern": "^.+$"}, r'"caf\u00e9"', "café"),
        ({"type": "string", "pattern": "^[a-z]+$"}, '"cafe"', "cafe"),
        ({"type": "string", "format": "uri"}, '"https://a.example/東京"', "https://a.example/東京"),
        ({"enum": ["cafe", "café"]}, r'"caf\u00E9"', "café"),
        ({"type": "integer", "minimum": 1, "maximum": 900}, "20.0", 20),
        ({"type": "number", "minimum": 0}, "1e-7", 1e-7),
        ({"type": "number"}, "1E+300", 1e300),
        ({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}]}, "null", None),
        ({"type": "object", "properties": {"limit": {"type": "integer"}}}, '{ "line" :5 }', {"line": 5}),
        ({"type": "array", "items": {"$ref": "#/$defs/tree"}}, "[" * 12 + "]" * 12, [[[[[[[[[[[[]]]]]]]]]]]]),
    ],
)
def test_each_spelling_of_a_valid_value_keeps_its_meaning(schema, value, meant):
    tree = {"type": "array", "items": {"$ref": "#/$defs/tree"}}
    tools = [tool("Edit", input_schema={"type": "object", "properties": {"a": schema}, "$defs": {"tree": tree}})]
    assert calls(generate(model_for(QWEN), json_call(f'{{"a": {value}}}'), tools=tools)) == [{"a": meant}]


@pytest.mark.parametrize(
    ("schema", "value", "is_allowed"),
    [
        ({"type": "string", "maxLength": 3}, '"far too long"', lambda value: len(value) <= 3),
        ({"type": "string", "pattern": "^[a-z]{2}$"}, '"A1"', re.compile("[a-z]{2}").fullmatch),
        ({"type": "integer", "maximum": 9, "minimum": 0}, "77", lambda value: 0 <= value <= 9),
        ({"type": "array", "items": {"const": 1}, "maxItems": 2}, "[1, 1, 1]", lambda value: value == [1, 1]),
    ],
)
def test_a_schemas_limits_hold(schema, value, is_allowed):
    closed = {"type": "object", "properties": {"a": schema}, "required": ["a"], "additionalProperties": False}
    (made,) = calls(
        generate(model_for(QWEN), json_call(f'{{"a": {value}}}'), tools=[tool("Edit", input_schema=closed)])
    )
    assert is_allowed(made["a"])


@pytest.mark.parametrize("before", ["", "Sure.", "I will look.\n"])
@pytest.mark.parametrize("prose", ["\nOnce upon a time", " Once upon a time", "\n```json\n"])
def test_an_opening_tag_and_then_prose_never_shows_the_tag(before, prose):
    message = generate(model_for(QWEN, True), f"{before}<tool_call>{prose}")
    assert "tool_call" not in "".join(block.get("text", "") for block in message["content"])


@pytest.mark.parametrize(("one_only", "expected"), [(False, [FIRST, SECOND]), (True, [FIRST])])
def test_a_forced_call_may_be_followed_by_more_calls_and_by_nothing_else(one_only, expected):
    text = written(QWEN, FIRST, SECOND).removeprefix("<tool_call>") + " And so on."
    message = generate(model_for(QWEN, True), text, tool_choice={"type": "any", "disable_parallel_tool_use": one_only})
    assert contents(message) == [("Edit", one) for one in expected] and message["stop_reason"] == "tool_use"


LONG = {"command": "".join(f'echo "line {number}"\n' for number in range(60))}


@BY_TEMPLATE
def test_a_long_call_is_streamed_as_it_is_written(name):
    events_by_step = [
        generation.reply.events.take()
        for generation, _ in steps(model_for(name), written(name, LONG), tools=TOOLS, max_tokens=2000)
    ]
    tenth = len(events_by_step) // 10
    assert "'name': 'Edit'" in str(events_by_step[: 2 * tenth])
    for start in range(2 * tenth, 9 * tenth, tenth):
        assert "line" in str(events_by_step[start : start + tenth])


@BY_TEMPLATE
def test_half_a_call_is_no_call_and_no_text(name):
    events = collected_events(model_for(name), written(name, LONG), tools=TOOLS, max_tokens=200)
    streamed = "".join(event.get("delta", {}).get("partial_json", "") for event in events)
    assert streamed.startswith('{"command": "echo') and not is_valid(streamed)
    message = assemble(events)
    assert message["stop_reason"] == "max_tokens" and "echo" not in str(message["content"])
