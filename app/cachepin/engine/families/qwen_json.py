"""Qwen 2.5 and 3, and others that write a call as JSON between tags.

<tool_call>{"name": "Read", "arguments": {"path": "a.py"}}</tool_call>
"""

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import Tags
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.patterns import loosely

FORM = Form(
    opening="<tool_call>",
    before_name=loosely("{", '"name"', ":", '"'),
    after_name='"' + loosely(",", '"arguments"', ":"),
    arguments=LiteralArguments(),
    closing=(loosely("}"), loosely("</tool_call>")),
)
FAMILY = Family("Qwen (JSON)", Tags((FORM,)))
