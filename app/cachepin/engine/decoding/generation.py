"""Chooses one reply's tokens, within the request's limits."""

import numpy as np

from cachepin.engine.decoding.call_hints import CallHints
from cachepin.engine.decoding.grammar import Grammar
from cachepin.engine.decoding.reply import Reply
from cachepin.engine.decoding.sampling import choose_sampling
from cachepin.engine.decoding.speculation import NO_HINTS, Hints
from cachepin.engine.llama.sampler import Sampler
from cachepin.engine.prompt.builder import Prompt
from cachepin.engine.request import Request
from cachepin.engine.tool_calls.open_call import OpenCall
from cachepin.engine.worker.loading import LoadedModel

_LARGEST_THINKING_SHARE = 0.75
"""Of the reply's tokens. Thinking is ended there, so that room is left for an answer."""


class Generation:
    """The scheduler's `Writer` for a real request."""

    def __init__(self, model: LoadedModel, request: Request, prompt: Prompt) -> None:
        syntax = model.prompter.template.family.syntax
        tokenizer = model.prompter.tokenizer
        self.reply = Reply(request, syntax, prompt.end, model.name)
        self.done = False
        self._model = model
        self._schemas = request.callable_schemas
        self._sampler = Sampler(choose_sampling(model.sampling, request, model.metadata))
        self._written: list[int] = []
        self._limit = min(request.max_tokens, model.context.window - prompt.size)

        self._end_of_thinking: list[int] = tokenizer.tokenize(syntax.end_of_thinking).tolist()
        self._has_ended_thinking = False
        self._thinking_limit = self._limit * _LARGEST_THINKING_SHARE
        if request.thinking and request.thinking.budget_tokens:
            self._thinking_limit = min(self._thinking_limit, request.thinking.budget_tokens)

        self._shapes_the_reply = request.reply_schema is not None
        self._grammar: Grammar | None = None
        self._guarded_call: OpenCall | None = None
        if request.reply_schema is not None:
            self._grammar = model.grammars.for_a_reply(request.reply_schema)
        self._guard_the_call()
        self._call_hints = CallHints(model.prompter, request, model.vocabulary.pieces)

        self._banned_token: int | None = None
        if request.forbids_calls:
            self._banned_token = tokenizer.markup.get(syntax.forms[0].opening)

    def admitted(self, read: int, prefilled: int) -> None:
        self.reply.count_prompt(read, prefilled)

    def write(self, row: int, room: int) -> list[int]:
        room = min(room, self._limit - len(self._written))
        if room <= 0:
            return self._finish(cut_short=True)

        vocabulary = self._model.vocabulary
        tokens = [self._sample(row)]
        if self._must_stop_thinking(tokens[0], room):
            tokens = self._end_of_thinking
            self._has_ended_thinking = True
        self._written += tokens
        if tokens[0] in vocabulary.reply_ends:
            return self._finish(cut_short=False)

        is_complete = self._grammar is not None and self._grammar.advance(tokens[0])
        self.reply.add(b"".join(vocabulary.pieces[token] for token in tokens))
        if is_complete and self._shapes_the_reply:
            return self._finish(cut_short=False)
        self._guard_the_call()
        if self.reply.stop_reason or len(tokens) == room:
            return self._finish(cut_short=True)
        return tokens

    def hints(self) -> Hints:
        if self._guarded_call is None or self._grammar is None:
            return NO_HINTS
        return self._call_hints.of(self._guarded_call, self._grammar, self._written[-1])

    def _must_stop_thinking(self, token: int, room: int) -> bool:
        """A model that would end its reply in there has yet to answer, or has only rehearsed its call."""
        if not self.reply.parser.thinking or room <= len(self._end_of_thinking):
            return False
        would_end = token in self._model.vocabulary.reply_ends and not self._has_ended_thinking
        return would_end or len(self._written) >= self._thinking_limit

    def _guard_the_call(self) -> None:
        call = self.reply.parser.call
        if call is self._guarded_call:
            return
        self._grammar = self._model.grammars.for_a_call(call.form, self._schemas, call.text) if call else None
        if call and self._grammar is None:
            self.reply.give_up_the_call()
        self._guarded_call = self.reply.parser.call

    def _sample(self, row: int) -> int:
        context = self._model.context
        logits = context.logits(row)
        if self._banned_token is not None:
            logits[self._banned_token] = -np.inf
        self._sampler.penalise(logits, self._written)
        token = self._sampler.sample(context, row, logits)
        # Checking one token is far quicker than finding all that are allowed, and the model is mostly right.
        if self._grammar and not self._grammar.allows(token):
            self._grammar.restrict(logits)
            token = self._sampler.sample(context, row, logits)
        return token

    def _finish(self, *, cut_short: bool) -> list[int]:
        """Returns no tokens, which tells the scheduler to end the job."""
        self.reply.finish(cut_short, len(self._written))
        self.done = True
        return []
