"""Chooses one reply's tokens: sampling, the grammar, and the limits."""

import json

import numpy as np
from llguidance import LLMatcher

from cachepin.engine.llama import Sampler
from cachepin.engine.loading import LoadedModel
from cachepin.engine.prompt import Prompt
from cachepin.engine.reply import Reply
from cachepin.engine.request import Json, Request
from cachepin.messages.api_error import ApiError

_USUAL = {"temp": 0.7, "top_k": 40, "top_p": 0.95}
_THINKING_SHARE = 0.75
# Free white space would let a weak model write it for ever.
_JSON_STYLE = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
    "coerce_one_of": True,
}


class Generation:
    def __init__(self, model: LoadedModel, request: Request, prompt: Prompt) -> None:
        family = model.prompter.template.family
        self.reply = Reply(request, family, prompt.end, model.name)
        self.done = False
        self._model, self._written = model, 0
        self._limit = min(request.max_tokens, model.context.window - len(prompt.tokens))
        budget = request.thinking and request.thinking.budget_tokens
        self._thinking_limit = min(budget or self._limit, self._limit * _THINKING_SHARE)
        self._end_of_thinking: list[int] = model.prompter.tokenize(family.end_of_thinking).tolist()
        self._grammar = None if (schema := request.reply_schema) is None else _matcher(model, schema)
        self._banned = model.prompter.markup.get(family.call_opening) if request.choice.type == "none" else None
        given = zip(_USUAL.items(), (request.temperature, request.top_k, request.top_p), strict=True)
        temperature, top_k, top_p = (
            float(model.metadata.get(f"general.sampling.{name}", usual)) if own is None else own
            for (name, usual), own in given
        )
        self._sampler = Sampler(temperature, int(top_k), top_p)

    def admitted(self, read: int, prefilled: int) -> None:
        self.reply.count_prompt(read, prefilled)

    def write(self, logits: int, room: int) -> list[int]:
        room = min(room, self._limit - self._written)
        if room <= 0:
            return self._finish(cut_short=True)
        # Thinking is ended while there is still room for an answer.
        if self.reply.parser.thinking and self._written >= self._thinking_limit and room > len(self._end_of_thinking):
            tokens = self._end_of_thinking
        else:
            tokens = [self._sample(logits)]
        self._written += len(tokens)
        if tokens[0] in self._model.vocabulary.ends:
            return self._finish(cut_short=False)
        self.reply.add(b"".join(self._model.vocabulary.pieces[token] for token in tokens))
        complete = self._grammar and self._grammar.consume_token(tokens[0]) and self._grammar.is_stopped()
        if complete or self.reply.stop_reason or len(tokens) == room:
            return self._finish(cut_short=not complete)
        return tokens

    def _sample(self, place: int) -> int:
        context = self._model.context
        if self._grammar:
            logits = context.logits(place)
            logits[np.frombuffer(self._grammar.compute_logit_bias(), np.uint8)[: len(logits)] == 0] = -np.inf
        elif self._banned is not None:
            context.logits(place)[self._banned] = -np.inf
        return self._sampler.sample(context, place)

    def _finish(self, *, cut_short: bool) -> list[int]:
        self.reply.finish(cut_short, self._written)
        self.done = True
        return []


def _matcher(model: LoadedModel, schema: Json) -> LLMatcher:
    grammar = LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides=_JSON_STYLE)  # type: ignore[arg-type]
    matcher = LLMatcher(model.grammar_tokenizer, grammar, log_level=0)
    if matcher.is_error():
        raise ApiError(400, f"This JSON schema cannot be enforced: {matcher.get_error().splitlines()[0]}")
    return matcher
