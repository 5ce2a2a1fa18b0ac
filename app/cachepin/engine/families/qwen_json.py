"""Qwen 2.5 and 3, and others that write a call as JSON between tags.

<tool_call>{"name": "Read", "arguments": {"path": "a.py"}}</tool_call>
"""

from cachepin.engine.families.calls import json_call
from cachepin.engine.families.family import Call, Family, Schemas
from cachepin.engine.families.tagged import Syntax


def read_call(text: str, schemas: Schemas) -> Call | None:
    return json_call(text)


FAMILY = Family(marker="<tool_call>", parser=Syntax(read_call).parser)
