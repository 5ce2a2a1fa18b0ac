"""Random arguments go through each template's grammar and parser, and come back unchanged."""

import json
import random
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cachepin.engine.events import assemble
from tests.support.bodies import tool, user
from tests.support.scripted_model import calls, collected_events, model_for, streamed_events
from tests.support.templates import END_OF_CALLS, LEARNED, make_request

pytestmark = pytest.mark.engine
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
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
# Our own marks are code points that Unicode keeps out of real text.
characters = st.characters(codec="utf-8", exclude_characters="\ufdd0\ufdd1")
texts = st.lists(characters | st.sampled_from(AWKWARD), max_size=8).map("".join)
keys = st.text("abé_-1東", max_size=4).map("k{}".format)
scalars = texts | st.integers() | st.booleans() | st.none() | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=6
)


def schema_of(value, chance):
    """One that the value fits, with its keys in another order."""
    if isinstance(value, list):
        return {"type": "array", "items": {"anyOf": [schema_of(item, chance) for item in value]} if value else {}}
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

    @settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
    @given(st.dictionaries(keys, values, max_size=4), st.integers(0, 999), st.booleans())
    def round_trip(arguments, seed, escapes):
        fields = {"tools": [tool("Edit", input_schema=schema_of(arguments, random.Random(seed)))], "max_tokens": 2000}
        text = as_the_model_writes(model, arguments, escapes)
        if syntax.parser(model.prompter.prompt(make_request(user("Go."))).end, {}).thinking:
            text = syntax.end_of_thinking + text
        for events in (streamed_events, collected_events):
            assert calls(assemble(events(model, text, **fields))) == [arguments]

    round_trip()
