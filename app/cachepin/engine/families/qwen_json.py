"""Qwen 2.5 and 3, and others that write a call as JSON between tags.

<tool_call>{"name": "Read", "arguments": {"path": "a.py"}}</tool_call>
"""

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import Tags
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.json_arguments import JsonArguments
from cachepin.engine.tool_calls.patterns import loosely

FORM = Form(
    opening="<tool_call>",
    head="{",
    before_name=loosely("{", '"name"', ":", '"'),
    after_name='"' + loosely(",", '"arguments"', ":"),
    arguments=JsonArguments(ending=loosely("}")),
    closing="</tool_call>",
)
FAMILY = Family("Qwen (JSON)", Tags((FORM,)))
