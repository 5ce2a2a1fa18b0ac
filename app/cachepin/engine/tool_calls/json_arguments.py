"""Arguments as one JSON object."""

import re
from dataclasses import dataclass

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.form import Read
from cachepin.engine.tool_calls.patterns import GAP
from cachepin.engine.tool_calls.rules import Rules, regex
from cachepin.engine.tool_calls.schemas import JSON

_GAP = re.compile(GAP)


@dataclass(frozen=True)
class JsonArguments:
    ending: str = ""
    """A pattern."""
    value_closing: str = ""

    def read(self, text: str, start: int, schema: Json) -> Read | None:
        gap = _GAP.match(text, start)
        try:
            arguments, end = JSON.raw_decode(text, gap.end() if gap else start)
            if isinstance(arguments, str):  # as OpenAI's API has them
                arguments = JSON.decode(arguments)
        except (ValueError, RecursionError):
            return None
        ended = re.compile(self.ending).match(text, end)
        if not ended or not isinstance(arguments, dict):
            return None
        return Read(arguments, ended.end())

    def rule(self, rules: Rules, schema: Json) -> str:
        closed = {"additionalProperties": "properties" not in schema, **schema, "type": "object"}
        return f"{regex(GAP)} {rules.json(closed)} {regex(self.ending)}"
