"""Chooses one reply's tokens, within the request's limits."""

import numpy as np

from cachepin.engine.grammar import Grammar
from cachepin.engine.llama.sampler import Sampler
from cachepin.engine.loading import LoadedModel
from cachepin.engine.prompt import Prompt
from cachepin.engine.reply import Reply
from cachepin.engine.request import Request

_LARGEST_THINKING_SHARE = 0.75
"""Of the reply's tokens. Thinking is ended there, so that room is left for an answer."""


class Generation:
    """The scheduler's `Writer` for a real request."""

    def __init__(self, model: LoadedModel, request: Request, prompt: Prompt) -> None:
        family = model.prompter.template.family
        tokenizer = model.prompter.tokenizer
        self.reply = Reply(request, family, prompt.end, model.name)
        self.done = False
        self._model = model
        self._sampler = _make_sampler(request, model.metadata)
        self._written = 0
        self._limit = min(request.max_tokens, model.context.window - len(prompt.tokens))

        self._end_of_thinking: list[int] = tokenizer.tokenize(family.end_of_thinking).tolist()
        self._thinking_limit = self._limit * _LARGEST_THINKING_SHARE
        if request.thinking and request.thinking.budget_tokens:
            self._thinking_limit = min(self._thinking_limit, request.thinking.budget_tokens)

        self._grammar: Grammar | None = None
        schema = request.reply_schema
        if schema is not None:
            self._grammar = Grammar(model.grammar_tokenizer, schema)

        self._banned_token: int | None = None
        if request.forbids_calls:
            self._banned_token = tokenizer.markup.get(family.call_opening)

    def admitted(self, read: int, prefilled: int) -> None:
        self.reply.count_prompt(read, prefilled)

    def write(self, row: int, room: int) -> list[int]:
        room = min(room, self._limit - self._written)
        if room <= 0:
            return self._finish(cut_short=True)

        tokens = self._end_of_thinking if self._must_stop_thinking(room) else [self._sample(row)]
        self._written += len(tokens)
        vocabulary = self._model.vocabulary
        if tokens[0] in vocabulary.reply_ends:
            return self._finish(cut_short=False)

        self.reply.add(b"".join(vocabulary.pieces[token] for token in tokens))
        if self._grammar and self._grammar.advance(tokens[0]):
            return self._finish(cut_short=False)
        if self.reply.stop_reason or len(tokens) == room:
            return self._finish(cut_short=True)
        return tokens

    def _must_stop_thinking(self, room: int) -> bool:
        if not self.reply.parser.thinking:
            return False
        return self._written >= self._thinking_limit and room > len(self._end_of_thinking)

    def _sample(self, row: int) -> int:
        context = self._model.context
        if self._grammar:
            self._grammar.restrict(context.logits(row))
        elif self._banned_token is not None:
            context.logits(row)[self._banned_token] = -np.inf
        return self._sampler.sample(context, row)

    def _finish(self, *, cut_short: bool) -> list[int]:
        """Returns no tokens, which tells the scheduler to end the job."""
        self.reply.finish(cut_short, self._written)
        self.done = True
        return []


def _make_sampler(request: Request, metadata: dict[str, str]) -> Sampler:
    """Each setting is the request's, or else the one that the model recommends, or else a common one."""

    def setting(requested: float | None, name: str, default: float) -> float:
        if requested is not None:
            return requested
        return float(metadata.get(f"general.sampling.{name}", default))

    return Sampler(
        temperature=setting(request.temperature, "temp", default=0.7),
        top_k=int(setting(request.top_k, "top_k", default=40)),
        top_p=setting(request.top_p, "top_p", default=0.95),
    )
