"""GLM 4.5 and later."""

import re

from cachepin.engine.families.family import Call, Family, Schemas, typed
from cachepin.engine.families.tagged import Tags

_NAME = re.compile(r"\s*([^<\s]+)\s*")
_ARGUMENT = re.compile(r"<arg_key>([^<]*)</arg_key>\s*<arg_value>(.*?)</arg_value>\s*(?=<arg_key>|\Z)", re.DOTALL)


def read_call(text: str, schemas: Schemas) -> Call | None:
    if not (name := _NAME.match(text)):
        return None
    position, arguments = name.end(), {}
    while argument := _ARGUMENT.match(text, position):
        arguments[argument[1]], position = typed(argument[2], schemas, name[1], argument[1]), argument.end()
    return Call(name[1], arguments) if position == len(text) else None


FAMILY = Family(sign="<arg_key>", parser=Tags(read_call), end_of_thinking="</think>")
