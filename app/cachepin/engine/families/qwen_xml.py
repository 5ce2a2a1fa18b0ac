"""Qwen3-Coder, and Qwen 3.5 and later."""

import re

from cachepin.engine.families.family import Call, Family, Schemas, json_call, typed
from cachepin.engine.families.tagged import Tags

_FUNCTION = re.compile(r"\s*<function=([^>\s]+)>\s*(.*)</function>\s*", re.DOTALL)
# One line break on each side belongs to the format. Any other white space is the value's.
_PARAMETER = re.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>\s*(?=<parameter=|\Z)", re.DOTALL)


def read_call(text: str, schemas: Schemas) -> Call | None:
    if not (function := _FUNCTION.fullmatch(text)):
        return json_call(text)
    name, position, arguments = function[1], 0, {}
    while parameter := _PARAMETER.match(function[2], position):
        arguments[parameter[1]], position = typed(parameter[2], schemas, name, parameter[1]), parameter.end()
    return Call(name, arguments) if position == len(function[2]) else None


FAMILY = Family(sign="<function=", parser=Tags(read_call))
