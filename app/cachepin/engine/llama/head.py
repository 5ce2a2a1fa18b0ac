"""The layer with which some models predict the token after the next. It runs in a small context of its own.

It sees only the reply so far, and not the prompt. The hidden state that it is given stands in for that.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from cachepin.engine.llama.library import api
from cachepin.engine.llama.model import ModelHandle
from cachepin.engine.speculation import LONGEST_DRAFT
from cachepin.engine.tokens import Tokens

ARCHITECTURES = frozenset({"qwen35", "qwen35moe"})
"""Others chain several layers or share the main context's memory, which is not done here."""
_WINDOW = 4096
_BATCH = LONGEST_DRAFT + 1


class PredictionHead:
    def __init__(self, model: ModelHandle, main_context: Any, sequences: int, threads: int) -> None:
        """Raises MemoryError if llama.cpp cannot make the context."""
        parameters = api.llama_context_default_params()
        parameters.ctx_type = api.LLAMA_CONTEXT_TYPE_MTP
        parameters.n_ctx = _WINDOW
        parameters.n_batch = parameters.n_ubatch = max(_BATCH, sequences)
        parameters.n_seq_max = sequences
        parameters.kv_unified = True
        parameters.n_threads = parameters.n_threads_batch = threads
        self._handle = api.llama_init_from_model(model, parameters)
        if not self._handle:
            raise MemoryError
        self._main = main_context
        self._memory = api.llama_get_memory(self._handle)
        self._width = api.llama_model_n_embd(model)
        self._vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        only_where_there_are_logits = True
        for context in (main_context, self._handle):
            api.llama_set_embeddings_nextn(context, True, only_where_there_are_logits)

        # A batch is made for either tokens or states, and this layer takes both.
        self._batch = api.llama_batch_init(_BATCH, self._width, 1)
        self._batch.token = (api.llama_token * _BATCH)()
        self._states = np.ctypeslib.as_array(self._batch.embd, (_BATCH, self._width))

    def draft(self, sequence: int, position: int, rows: Sequence[int], tokens: Tokens, count: int) -> list[int]:
        goes_on = api.llama_memory_seq_pos_max(self._memory, sequence) >= position - 1
        api.llama_memory_seq_rm(self._memory, sequence, position if goes_on else -1, -1)
        for index, row in enumerate(rows):
            self._states[index] = self._state(self._main, row)
        given: list[int] = tokens.tolist()
        drafted: list[int] = []
        while len(drafted) < count and self._decode(sequence, position, given):
            last = len(given) - 1
            logits = np.ctypeslib.as_array(api.llama_get_logits_ith(self._handle, last), (self._vocabulary_size,))
            self._states[0] = self._state(self._handle, last)
            position += len(given)
            given = [int(logits.argmax())]
            drafted += given
        return drafted

    def _state(self, context: Any, row: int) -> Any:
        return np.ctypeslib.as_array(api.llama_get_embeddings_nextn_ith(context, row), (self._width,))

    def _decode(self, sequence: int, position: int, tokens: list[int]) -> bool:
        batch = self._batch
        batch.n_tokens = len(tokens)
        for row, token in enumerate(tokens):
            batch.token[row] = token
            batch.pos[row] = position + row
            batch.n_seq_id[row] = 1
            batch.seq_id[row][0] = sequence
            batch.logits[row] = row == len(tokens) - 1
        if api.llama_decode(self._handle, batch) == 0:
            return True
        api.llama_memory_clear(self._memory, False)  # it is full
        return False

    def close(self) -> None:
        self._batch.token = ctypes.POINTER(api.llama_token)()  # that one is Python's to free
        api.llama_batch_free(self._batch)
        api.llama_free(self._handle)
