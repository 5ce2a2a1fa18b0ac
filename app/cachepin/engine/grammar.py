"""Makes a reply follow a JSON schema, by ruling out every token that would break it."""

import json

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from cachepin.engine.request import Json
from cachepin.messages.api_error import ApiError

_OPTIONS = {
    # If white space were free, a weak model could write it for ever.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    # Enforce as much of a schema as can be enforced, rather than refuse it.
    "lenient": True,
    "coerce_one_of": True,
}


class Grammar:
    def __init__(self, tokenizer: LLTokenizer, schema: Json) -> None:
        source = LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=_OPTIONS)  # type: ignore[arg-type]
        self._matcher = LLMatcher(tokenizer, source, log_level=0)
        if self._matcher.is_error():
            first_line = self._matcher.get_error().splitlines()[0]
            raise ApiError(400, f"This JSON schema cannot be enforced: {first_line}")

    def restrict(self, logits: NDArray[np.float32]) -> None:
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)
        is_ruled_out = allowed[: len(logits)] == 0
        logits[is_ruled_out] = -np.inf

    def advance(self, token: int) -> bool:
        """Returns whether this token completes the JSON."""
        accepted = self._matcher.consume_token(token)
        return accepted and self._matcher.is_stopped()
