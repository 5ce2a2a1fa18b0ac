"""Holds a reply to a JSON schema, or a call to its form, by ruling out every token that would break it."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper
from numpy.typing import NDArray

from cachepin.engine.request import Json
from cachepin.engine.tool_calls.form import Form, Schemas
from cachepin.messages.api_error import ApiError

_OPTIONS = {
    # If white space were free, a weak model could write it for ever.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "json_allow_general_unicode_escapes": True,
    # Enforce as much of a schema as can be enforced, rather than refuse it.
    "lenient": True,
    "coerce_one_of": True,
}
_SPECIAL = b"\xff"
"""llguidance's sign for a token that is no text."""
_NO_PART_OF_A_FORM = b"~"
_CACHED_GRAMMARS = 8


class Grammar:
    def __init__(self, matcher: LLMatcher, grammars: "Grammars", value_closing: str = "") -> None:
        self._matcher = matcher
        self._grammars = grammars
        self._value_closing = value_closing.encode()

    def allows(self, token: int) -> bool:
        if token in self._grammars.reply_ends:
            return self._matcher.is_accepting()
        return self._matcher.validate_tokens([token]) == 1 and not self._is_stray_markup(token)

    def allowed_start(self, tokens: list[int]) -> list[int]:
        return tokens[: self._matcher.validate_tokens(tokens)]

    def is_in_a_value(self) -> bool:
        return self._is_in_a_value_after([])

    def _is_stray_markup(self, token: int) -> bool:
        """The model reads a tag in a file as plain text. So inside a value, the special token is a mistake."""
        if token not in self._grammars.markup or self._grammars.pieces[token] in self._value_closing:
            return False
        return self.is_in_a_value() and self._is_in_a_value_after([token])

    def _is_in_a_value_after(self, tokens: list[int]) -> bool:
        with_text = [*tokens, *self._grammars.spell(_NO_PART_OF_A_FORM)]
        return self._matcher.validate_tokens(with_text) == len(with_text)

    def restrict(self, logits: NDArray[np.float32]) -> None:
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)] != 0
        logits[~allowed] = -np.inf
        for token in self._grammars.markup:
            if allowed[token] and self._is_stray_markup(token):
                logits[token] = -np.inf

    def advance(self, token: int) -> bool:
        """Returns whether nothing can follow this token."""
        accepted = self._matcher.consume_token(token)
        return accepted and self._matcher.is_stopped()


class Grammars:
    """For one vocabulary. Markup counts as its text, so a form needs no knowledge of which tags are tokens."""

    def __init__(self, pieces: Sequence[bytes], markup: Collection[int], reply_ends: Sequence[int]) -> None:
        self.pieces = pieces
        self.markup = set(markup)
        self.reply_ends = reply_ends
        self._single_bytes = {piece[0]: token for token, piece in enumerate(pieces) if len(piece) == 1}
        tokens = list(pieces)
        for token in reply_ends:
            tokens[token] = _SPECIAL + tokens[token]
        vocabulary = _Vocabulary(eos_token_id=reply_ends[0], bos_token_id=None, tokens=tokens, spell=self.spell)
        self._tokenizer = LLTokenizer(TokenizerWrapper(vocabulary), eos_token=list(reply_ends))
        self._compile = lru_cache(_CACHED_GRAMMARS)(self._compile_afresh)

    def spell(self, text: bytes) -> list[int]:
        return [self._single_bytes[byte] for byte in text if byte in self._single_bytes]

    def for_a_reply(self, schema: Json) -> Grammar:
        source = LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=_OPTIONS)  # type: ignore[arg-type]
        matcher = self._compile_afresh(_without_forcing(source))
        if matcher.is_error():
            first_line = matcher.get_error().splitlines()[0]
            raise ApiError(400, f"This JSON schema cannot be enforced: {first_line}")
        return Grammar(matcher, self)

    def for_a_call(self, form: Form, schemas: Schemas, written: str) -> Grammar | None:
        """None if what is `written` so far cannot become a call."""
        matcher = self._compile(_source(form, schemas))
        if matcher.is_error():
            enforceable = {name: self._enforceable(form, name, schema) for name, schema in schemas.items()}
            matcher = self._compile(_source(form, enforceable))
        matcher = matcher.deep_copy()
        if not matcher.consume_tokens(self._tokenizer.greedy_tokenize(written)):
            return None
        return Grammar(matcher, self, form.arguments.value_closing)

    def _enforceable(self, form: Form, name: str, schema: Json) -> Json:
        """One MCP server's odd schema must not leave the other tools unguarded."""
        return {} if LLMatcher.validate_grammar(_source(form, {name: schema})) else schema

    def _compile_afresh(self, source: str) -> LLMatcher:
        return LLMatcher(self._tokenizer, source, log_level=0)


class _Vocabulary(SimpleNamespace):
    def __call__(self, text: bytes) -> list[int]:
        return list(self.spell(text))


def _source(form: Form, schemas: Schemas) -> str:
    try:
        return form.grammar(schemas)
    except (TypeError, AttributeError, ValueError, ArithmeticError, RecursionError):  # a keyword has an odd value
        return "no grammar"


def _without_forcing(json_grammar: str) -> str:
    (grammar,) = json.loads(json_grammar)["grammars"]
    return '%llguidance {"no_forcing": true}\nstart: %json ' + json.dumps(grammar["json_schema"])
