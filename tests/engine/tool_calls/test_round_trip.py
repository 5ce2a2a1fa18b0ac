"""Random arguments go through each template's grammar and parser, and come back unchanged."""

import json
import random
import re

import pytest

from cachepin.engine.events import assemble
from tests.support.bodies import tool, user
from tests.support.scripted_model import calls, collected_events, model_for, streamed_events
from tests.support.templates import END_OF_CALLS, LEARNED, make_request

pytestmark = pytest.mark.engine
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
AWKWARD = [
    " ",
    "\n",
    "\r\n",
    "\t",
    "é",
    "✅",
    "🙂",
    '"',
    "'",
    "\\",
    "\\u00e9",
    "3",
    "true",
    "{a:1}",
    "<b>",
    "\0",
    "\x7f",
]
EXAMPLES = 25
# Without surrogates, and without the code points that Unicode keeps out of real text, which are our own marks.
CODE_POINTS = (range(0x80), range(0x80, 0xD800), range(0xE000, 0xFDD0), range(0x10000, 0x110000))


def any_text(chance):
    def piece():
        return chance.choice([chance.choice(AWKWARD), chr(chance.choice(chance.choice(CODE_POINTS)))])

    return "".join(piece() for _ in range(chance.randint(0, 8)))


def any_value(chance, depth):
    number = chance.choice(
        [chance.randint(-9, 9), chance.getrandbits(80), chance.random() * 10 ** chance.randint(-30, 30)]
    )
    values = [any_text(chance), any_text(chance), number, chance.choice([True, False, None])]
    if depth < 3:
        values += [any_object(chance, depth + 1), [any_value(chance, depth + 1) for _ in range(chance.randint(0, 2))]]
    return chance.choice(values)


def any_object(chance, depth=0):
    keys = [
        "k" + "".join(chance.choices("abé_-1東", k=chance.randint(0, 4))) for _ in range(chance.randint(0, 4 - depth))
    ]
    return {key: any_value(chance, depth) for key in keys}


def schema_of(value, chance):
    """One that the value fits, with its keys in another order."""
    if isinstance(value, list):
        return {"type": "array", "items": {"anyOf": [schema_of(item, chance) for item in value]} if value else {}}
    if value is None:
        return {"const": None}
    if not isinstance(value, dict):
        return {"type": TYPES[type(value)]}
    names = chance.sample(list(value), len(value))
    properties = {name: schema_of(value[name], chance) for name in names} | {"unused": {"type": "string"}}
    required = chance.sample(names, chance.randint(0, len(names)))
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": chance.random() < 0.3,
    }


def with_unicode_escapes(text):
    return re.sub(r"[^\0-\x7f]", lambda character: json.dumps(character[0])[1:-1], text)


def as_the_model_writes(model, arguments, escapes):
    template = model.prompter.template
    syntax = template.family.syntax
    form = syntax.forms[0]
    text = template.written_call("Edit", arguments)
    in_json = json.dumps(arguments, ensure_ascii=False)
    if escapes and getattr(form.arguments, "notation", None):
        text = text.replace(in_json, with_unicode_escapes(in_json))
    return text if form.opening else syntax.call_opening("Edit") + text


@pytest.mark.parametrize("name", [*END_OF_CALLS, *LEARNED])
def test_any_arguments_come_back_unchanged(name):
    model = model_for(name)
    syntax = model.prompter.template.family.syntax
    is_thinking = syntax.parser(model.prompter.prompt(make_request(user("Go."))).end, {}).thinking
    chance = random.Random(name)
    for _ in range(EXAMPLES):
        arguments = any_object(chance)
        fields = {"tools": [tool("Edit", input_schema=schema_of(arguments, chance))], "max_tokens": 4000}
        text = syntax.end_of_thinking * is_thinking + as_the_model_writes(model, arguments, chance.random() < 0.5)
        for events in (streamed_events, collected_events):
            assert calls(assemble(events(model, text, **fields))) == [arguments]
