"""Finds a form in the text that a template writes for calls with known names and values."""

import json
import re
from itertools import takewhile

from cachepin.engine.tool_calls.form import Arguments, Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.notation import GEMMA, JSON, KEYWORDS
from cachepin.engine.tool_calls.patterns import GAP, literal, loosely
from cachepin.engine.tool_calls.tagged_arguments import TaggedArguments

NAMES = ("ProbeOne", "ProbeTwo")
ARGUMENTS = {"probekeya": "probevaluea", "probekeyb": "probevalueb"}
IDS = ("toolu_probeida1", "toolu_probeida2")

TAG = r"<[^<>\s]{1,60}>|\[/?[A-Z_]+\]"
_LAST_ID = r', ?"id": ?"\w+"'
"""An id behind the arguments is the server's, and the model may leave it out."""
_UNIT = re.compile(rf'{TAG}|{_LAST_ID}|"\w+"|\w+|\s+|.')
_ANY_ID = "[a-zA-Z0-9_.:-]{1,64}"
_WHAT_VARIES = {r"(toolu_)?probeida\d": _ANY_ID, "[0-9]+": "[0-9]{1,4}", "string": "[a-z]{1,10}"}
"""A call's id, its number, and the type of a value."""
_KEYS_AND_VALUES = re.compile("(.*?)".join(["", *(word for pair in ARGUMENTS.items() for word in pair), ""]), re.DOTALL)
_MOST_CLOSING_PARTS = 24


def learn_form(one_call: str, two_calls: str, answer_closing: str) -> Form | None:
    """Each text is a whole reply. `answer_closing` is what ends one without calls, which no call may open with."""
    before_name, name, after_name = one_call.lstrip().rpartition(NAMES[0])
    found = _find_literal(after_name) or _find_tagged(after_name)
    if not name or not before_name or found is None:
        return None
    arguments, start, end = found
    opening = _opening_tags(before_name, answer_closing)
    return Form(
        opening=opening or before_name,
        is_ordinary_text=not opening,
        before_name=_pattern(before_name.removeprefix(opening)) if opening else "",
        after_name=_pattern(after_name[:start].rstrip()),
        arguments=arguments,
        between=_between(two_calls, after_name[start:end]),
        closing=tuple(_parts(after_name[end:])[:_MOST_CLOSING_PARTS]),
    )


def common_start(left: str, right: str) -> str:
    """It never ends inside a tag or a word."""
    pairs = zip(_UNIT.findall(left), _UNIT.findall(right), strict=False)
    return "".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _opening_tags(before_name: str, answer_closing: str) -> str:
    shared = common_start(before_name, answer_closing.lstrip())
    tag = re.compile(TAG).search(before_name, len(shared))
    return before_name[: tag.end()] if tag else ""


def _find_literal(after_name: str) -> tuple[Arguments, int, int] | None:
    for bracket in re.finditer(r"[{(]", after_name):
        for notation in (KEYWORDS,) if bracket[0] == "(" else (JSON, GEMMA):
            read = notation.read(after_name, bracket.start())
            if read.end and json.loads(read.json) == ARGUMENTS:
                return LiteralArguments(notation), bracket.start(), read.end
    return None


def _find_tagged(after_name: str) -> tuple[Arguments, int, int] | None:
    found = _KEYS_AND_VALUES.match(after_name)
    if found is None:
        return None
    before_key, after_key, between_values, *_ = found.groups()
    rest = after_name[found.end() :]
    value_closing = common_start(between_values, rest)
    key_opening = between_values.removeprefix(value_closing).lstrip()
    ending = _UNIT.match(rest, len(value_closing))
    if not (value_closing.strip() and key_opening and before_key.endswith(key_opening) and ending):
        return None
    arguments = TaggedArguments(
        key_opening=key_opening,
        after_key=_pattern(after_key.rstrip()),
        value_closing=value_closing.strip(),
        ending=_pattern(ending[0]),
        has_own_lines=after_key.endswith("\n"),
    )
    return arguments, len(before_key) - len(key_opening), found.end() + ending.end()


def _between(two_calls: str, arguments: str) -> str | None:
    _, _, after_the_first = two_calls.partition(arguments)
    between, name, _ = after_the_first.partition(NAMES[1])
    return _pattern(between) if name else None


def _pattern(text: str) -> str:
    return "".join(_parts(text)) + (GAP if text[-1:].isspace() else "")


def _parts(text: str) -> list[str]:
    return [GAP + _any_like(unit) for unit in _UNIT.findall(text) if unit.strip()]


def _any_like(unit: str) -> str:
    if re.fullmatch(_LAST_ID, unit):
        return f"""({loosely(",", '"id"', ":", '"')}{_ANY_ID}")?"""
    word = unit.strip('"')
    for known, pattern in _WHAT_VARIES.items():
        if re.fullmatch(known, word):
            return unit.replace(word, pattern)
    return literal(unit)
