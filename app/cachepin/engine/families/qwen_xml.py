"""Qwen3-Coder, Qwen 3.5 and later, and Seed, which has tags of its own around the same calls.

<tool_call><function=Read><parameter=path>a.py</parameter></function></tool_call>
"""

from dataclasses import replace

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import TagPair, Tags
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.patterns import loosely
from cachepin.engine.tool_calls.tagged_arguments import TaggedArguments


def _form(tag: str, *, has_own_lines: bool) -> Form:
    return Form(
        opening=f"<{tag}>",
        before_name=loosely("<function="),
        after_name=">",
        arguments=TaggedArguments(
            key_opening="<parameter=",
            after_key=">",
            value_closing="</parameter>",
            ending=loosely("</function>", f"</{tag}>"),
            # Both tags, since an XML file may well have the first.
            unclosed_ending="</function>" + loosely(f"</{tag}>"),
            never=f"<{tag}>{loosely('<function=')}|</function>{loosely('<function=')}",
            has_own_lines=has_own_lines,
        ),
    )


_FORM = _form("tool_call", has_own_lines=True)
_WITHOUT_THE_OPENING = replace(_FORM, opening="<function=", is_ordinary_text=True, before_name="")
"""A habit of Qwen3-Coder's."""
FAMILY = Family("Qwen (XML)", Tags((_FORM, _WITHOUT_THE_OPENING)))

_SEED_THINKING = TagPair("<seed:think>", "</seed:think>")
SEED = Family("Seed", Tags((_form("seed:tool_call", has_own_lines=False),), _SEED_THINKING, "</seed:think>\n"))
