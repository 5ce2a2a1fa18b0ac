"""Qwen 2.5 and 3, and others that write a call as JSON between tags."""

from cachepin.engine.families.family import Family, json_call
from cachepin.engine.families.tagged import Tags

FAMILY = Family(sign="<tool_call>", parser=Tags(lambda text, schemas: json_call(text)))
