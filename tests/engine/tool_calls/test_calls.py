"""A scripted or hostile sampler against each family's grammar, through the real generation and a real vocabulary."""

import copy
import random
import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from cachepin.engine.decoding.generation import Generation
from cachepin.engine.decoding.grammar import Grammars
from cachepin.engine.events import assemble
from cachepin.engine.families import FAMILIES
from cachepin.engine.llama import library
from cachepin.engine.llama.model import open_model
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt.builder import Prompter
from tests.support.bodies import tool, user
from tests.support.needs import model_file
from tests.support.templates import END_OF_CALLS, as_the_model_writes, contents, load_template, make_request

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
    "$defs": {"name": {"type": "string"}},
}
TYPES = {"command": str, "why": str, "count": int, "all": bool, "mode": str, "files": list}
ODD = {"type": "object", "properties": {"a": {"type": "array", "items": {"type": "string", "pattern": "("}}}}
TOOLS = [tool("Edit", input_schema=SCHEMA), tool("Odd", input_schema=ODD)]
TAG = re.compile(r'<\|"\|>|</?[^<>\s=]+>|\[[A-Z_]+\]|｜DSML｜')
BY_TEMPLATE = pytest.mark.parametrize("name", END_OF_CALLS)
FIRST = {"command": "echo first", "count": 3}
SECOND = {"all": True, "command": "echo second"}


@cache
def plain_vocabulary():
    library.start()
    return LlamaVocabulary(open_model(model_file("tiny-llama"), vocabulary_only=True))


@cache
def model_for(name, tags_are_tokens):
    """Real vocabularies have a token for some of their family's tags."""
    template = load_template(name)
    vocabulary = copy.copy(plain_vocabulary())
    if tags_are_tokens:
        tags = sorted(set(TAG.findall(written(name, FIRST))) - {"</parameter>", "</function>"} - {*vocabulary.controls})
        vocabulary.controls = vocabulary.controls | {tag: len(vocabulary.pieces) + n for n, tag in enumerate(tags)}
        vocabulary.pieces = vocabulary.pieces + [tag.encode() for tag in tags]
    prompter = Prompter(template, vocabulary)
    grammars = Grammars(vocabulary.pieces, prompter.tokenizer.markup.values(), vocabulary.reply_ends)
    return SimpleNamespace(
        name=name, prompter=prompter, vocabulary=vocabulary, grammars=grammars, sampling={}, metadata={}
    )


def written(name, *inputs):
    inputs = inputs[:1] if "gpt-oss" in name else inputs
    return as_the_model_writes(load_template(name), END_OF_CALLS[name], inputs).decode()


def generate(model, text, seed=0, **fields):
    """The model wants `text`. Where it is overruled, it takes a likely or a random token, and then wants the rest."""
    tokenizer = model.prompter.tokenizer
    wanted = [*tokenizer.tokenize(text), model.vocabulary.reply_ends[-1]]
    chance = np.random.default_rng(seed)
    likely = [*tokenizer.tokenize(written(model.name, FIRST, SECOND))]
    logits = np.zeros(len(model.vocabulary.pieces), np.float32)
    model.context = SimpleNamespace(window=10**6, logits=lambda row: logits)
    request = make_request(user("Go."), **{"tools": TOOLS, "temperature": 0, "max_tokens": 250, **fields})
    generation = Generation(model, request, model.prompter.prompt(request))
    generation.admitted(0, 0)
    while not generation.done:
        logits[:] = chance.random(len(logits), np.float32)
        logits[likely] += chance.random(len(likely), np.float32) * 2
        logits[wanted.pop(0) if len(wanted) > 1 else wanted[0]] = 9
        generation.write(0, 10**6)
    return assemble(generation.reply.events.take())


def calls(message):
    return [block["input"] for block in message["content"] if block["type"] == "tool_use"]


def test_every_family_is_among_these_templates():
    assert {load_template(name).family.name for name in END_OF_CALLS} == {"plain", *(one.name for one in FAMILIES)}


@BY_TEMPLATE
@pytest.mark.parametrize("tags_are_tokens", [False, True])
def test_the_grammar_lets_right_calls_through(name, tags_are_tokens):
    full = {"files": ["a", "b"], "mode": "slow", "all": False, "count": -2, "why": "", "command": 'a <b> "c"\n  d\\\n'}
    full = {key: full[key] for key in SCHEMA["properties"]}
    if "Seed" in name:  # its template writes a list as Python does, and the grammar asks for JSON
        del full["files"]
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
        made += calls(generate(model, damaged(whole, random.Random(seed)), seed))
    assert made
    for arguments in made:
        assert "command" in arguments and all(type(value) is TYPES[key] for key, value in arguments.items())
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
