"""GLM 4.5 and later.

<tool_call>Read<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>
"""

import re

from cachepin.engine.families.calls import bare_argument
from cachepin.engine.families.family import Call, Family, Schemas
from cachepin.engine.families.tagged import Syntax

_HEAD = re.compile(r"\s*(?P<name>[^<\s]+)\s*")
_ARGUMENT = re.compile(
    r"<arg_key>(?P<key>[^<]*)</arg_key>\s*"
    # A value may contain the closing tag, so that only counts before the next key or the end.
    r"<arg_value>(?P<value>.*?)</arg_value>\s*(?=<arg_key>|\Z)",
    re.DOTALL,
)


def read_call(text: str, schemas: Schemas) -> Call | None:
    head = _HEAD.match(text)
    if not head:
        return None
    name = head["name"]

    arguments = {}
    position = head.end()
    while position < len(text):
        argument = _ARGUMENT.match(text, position)
        if not argument:
            return None
        key = argument["key"]
        arguments[key] = bare_argument(argument["value"], schemas, name, key)
        position = argument.end()
    return Call(name, arguments)


FAMILY = Family(marker="<arg_key>", parser=Syntax(read_call).parser, end_of_thinking="</think>")
