"""GLM 4.5 and later.

<tool_call>Read<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>
"""

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import Tags
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.patterns import GAP, loosely
from cachepin.engine.tool_calls.tagged_arguments import TaggedArguments

_FORM = Form(
    opening="<tool_call>",
    before_name=GAP,
    after_name="",
    arguments=TaggedArguments(
        key_opening="<arg_key>",
        after_key="</arg_key>" + loosely("<arg_value>"),
        value_closing="</arg_value>",
        ending=loosely("</tool_call>"),
        never="</tool_call>" + loosely("<tool_call>"),
    ),
)
FAMILY = Family("GLM", Tags((_FORM,), end_of_thinking="</think>"))
