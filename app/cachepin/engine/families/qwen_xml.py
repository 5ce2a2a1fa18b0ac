"""Qwen3-Coder, and Qwen 3.5 and later.

<tool_call><function=Read><parameter=path>a.py</parameter></function></tool_call>
"""

import re

from cachepin.engine.families.calls import bare_argument, json_call
from cachepin.engine.families.family import Call, Family, Schemas
from cachepin.engine.families.tagged import Syntax

_FUNCTION = re.compile(r"\s*<function=(?P<name>[^>\s]+)>\s*(?P<body>.*)</function>\s*", re.DOTALL)
_PARAMETER = re.compile(
    r"<parameter=(?P<key>[^>\n]+)>"
    # One line break on each side belongs to the format. Any other white space is part of the value.
    r"\n?(?P<value>.*?)\n?"
    # A value may contain the closing tag, so that only counts before the next parameter or the end.
    r"</parameter>\s*(?=<parameter=|\Z)",
    re.DOTALL,
)


def read_call(text: str, schemas: Schemas) -> Call | None:
    function = _FUNCTION.fullmatch(text)
    if not function:
        return json_call(text)  # the form of earlier Qwen models
    name = function["name"]
    body = function["body"]

    arguments = {}
    position = 0
    while position < len(body):
        parameter = _PARAMETER.match(body, position)
        if not parameter:
            return None
        key = parameter["key"]
        arguments[key] = bare_argument(parameter["value"], schemas, name, key)
        position = parameter.end()
    return Call(name, arguments)


FAMILY = Family(marker="<function=", parser=Syntax(read_call).parser)
