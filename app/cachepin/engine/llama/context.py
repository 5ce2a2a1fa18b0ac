"""A model's live state, in several sequences: decoding into it, sharing it, saving and loading it."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cachepin.engine.cache.disk import State
from cachepin.engine.cache.prefix_tree import BLOCK
from cachepin.engine.decoding.speculation import LONGEST_DRAFT
from cachepin.engine.llama.library import api
from cachepin.engine.llama.model import ModelHandle
from cachepin.engine.tokens import as_tokens
from cachepin.engine.worker.fitting import Layout
from cachepin.engine.worker.scheduler import Feed

_KV_TYPES = {"f16": api.GGML_TYPE_F16, "q8_0": api.GGML_TYPE_Q8_0, "q4_0": api.GGML_TYPE_Q4_0}

# What llama_decode returns.
_DECODED = 0
_NO_ROOM = 1

# Which part of a sequence's state is saved or loaded.
_EVERYTHING = api.LLAMA_STATE_SEQ_FLAGS_NONE
_RECURRENT_OR_WINDOW = api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class Shape(NamedTuple):
    """What a context needs besides its layout."""

    sequences: int
    threads: int


class Context:
    """llama.cpp saves and loads only whole sequences, so a range passes through an extra, scratch sequence."""

    def __init__(self, model: ModelHandle, layout: Layout, shape: Shape, *, only_to_measure: bool = False) -> None:
        """Raises MemoryError if llama.cpp cannot make the context."""
        self.handle = api.llama_init_from_model(model, _parameters(layout, shape))
        if not self.handle:
            raise MemoryError
        self.window = layout.window
        self.batch = layout.batch
        self.sequences = shape.sequences
        self.threads = shape.threads
        """The most that it may use."""
        self.is_recurrent = bool(api.llama_model_is_hybrid(model) or api.llama_model_is_recurrent(model))
        self.rolls_back = not self.is_recurrent and api.llama_model_n_swa(model) == 0
        self._scratch = shape.sequences
        self._memory = api.llama_get_memory(self.handle)
        self._vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self._batch = _Batch(layout.batch)
        self._empty_checkpoint = b"" if only_to_measure else self.save_checkpoint(self._scratch)

    def warm_up(self) -> None:
        """The first batch reads the weights from disk, and on a GPU compiles kernels."""
        self.decode([Feed(self._scratch, 0, as_tokens([0, 0]), logit_rows=1)])
        self.clear(self._scratch)

    def use_threads(self, count: int) -> None:
        api.llama_set_n_threads(self.handle, count, count)

    def decode(self, feeds: Sequence[Feed]) -> list[int] | None:
        rows = self._batch.fill(feeds)
        result = api.llama_decode(self.handle, self._batch.handle)
        if result == _DECODED:
            return rows
        if result == _NO_ROOM:
            return None
        raise RuntimeError(f"llama_decode gave {result}")

    def logits(self, row: int) -> NDArray[np.float32]:
        """A view of llama.cpp's own memory: a sampler sees any change to it."""
        pointer = api.llama_get_logits_ith(self.handle, row)
        return np.ctypeslib.as_array(pointer, (self._vocabulary_size,))

    def clear(self, sequence: int) -> None:
        api.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def share(self, source: int, target: int, end: int, start: int = 0) -> None:
        if start < end:
            api.llama_memory_seq_cp(self._memory, source, target, start, end)

    def back_up(self, sequence: int) -> None:
        """The two share their recurrent state until one of them goes on, so this copies nothing."""
        api.llama_memory_seq_cp(self._memory, sequence, self._scratch, -1, -1)

    def drop_the_backup(self, restoring: int | None = None) -> None:
        if restoring is not None:
            self.clear(restoring)
            api.llama_memory_seq_cp(self._memory, self._scratch, restoring, -1, -1)
        self.clear(self._scratch)

    def cut(self, sequence: int, end: int) -> None:
        """A sliding window can take back only the last batch, and recurrent state nothing."""
        api.llama_memory_seq_rm(self._memory, sequence, end, -1)

    def save_everything(self, sequence: int) -> State:
        return self._save(sequence, _EVERYTHING)

    def load_everything(self, sequence: int, state: State) -> bool:
        return self._load(sequence, state, _EVERYTHING)

    def save_range(self, sequence: int, start: int, end: int) -> State:
        self.share(sequence, self._scratch, end, start)
        if not self.rolls_back:
            # Recurrent and window state belongs in a checkpoint. This leaves only that of full attention.
            self.load_checkpoint(self._scratch, self._empty_checkpoint)
        state = self._save(self._scratch, _EVERYTHING)
        self.clear(self._scratch)
        return state

    def load_range(self, sequence: int, state: State, start: int, end: int) -> bool:
        loaded = self._load(self._scratch, state, _EVERYTHING)
        if loaded:
            self.share(self._scratch, sequence, end, start)
        self.clear(self._scratch)
        return loaded

    def save_checkpoint(self, sequence: int) -> State:
        return self._save(sequence, _RECURRENT_OR_WINDOW)

    def load_checkpoint(self, sequence: int, state: State) -> bool:
        return self._load(sequence, state, _RECURRENT_OR_WINDOW)

    def close(self) -> None:
        api.llama_batch_free(self._batch.handle)
        api.llama_free(self.handle)

    def _save(self, sequence: int, part: int) -> State:
        size = api.llama_state_seq_get_size_ext(self.handle, sequence, part)
        state = bytearray(size)
        buffer = (ctypes.c_uint8 * size).from_buffer(state)
        api.llama_state_seq_get_data_ext(self.handle, buffer, size, sequence, part)
        return state

    def _load(self, sequence: int, state: State, part: int) -> bool:
        # Through numpy, because ctypes would have to copy read-only bytes.
        pointer = np.frombuffer(state, np.uint8).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        bytes_read = api.llama_state_seq_set_data_ext(self.handle, pointer, len(state), sequence, part)
        return bool(bytes_read)


class _Batch:
    """llama.cpp's batch, with one row for each token."""

    def __init__(self, size: int) -> None:
        embedding_size = 0
        sequences_per_token = 1
        self.handle = api.llama_batch_init(size, embedding_size, sequences_per_token)
        self._tokens = _column(self.handle.token, size)
        self._positions = _column(self.handle.pos, size)
        self._wants_logits = _column(self.handle.logits, size)
        _column(self.handle.n_seq_id, size).fill(sequences_per_token)

    def fill(self, feeds: Sequence[Feed]) -> list[int]:
        """Returns the row of each feed's last token."""
        sequences = self.handle.seq_id
        self._wants_logits.fill(False)
        last_rows = []
        start = 0
        for feed in feeds:
            end = start + len(feed.tokens)
            self._tokens[start:end] = feed.tokens
            self._positions[start:end] = range(feed.start, feed.start + len(feed.tokens))
            for row in range(start, end):
                sequences[row][0] = feed.sequence
            self._wants_logits[end - feed.logit_rows : end] = True
            last_rows.append(end - 1)
            start = end
        self.handle.n_tokens = start
        return last_rows


def _column(pointer: Any, size: int) -> NDArray[Any]:
    return np.ctypeslib.as_array(pointer, (size,))


def _parameters(layout: Layout, shape: Shape) -> Any:
    kv_type = layout.kv_type
    parameters = api.llama_context_default_params()
    # Loading a saved block takes room for all of it, even if only a part is wanted.
    parameters.n_ctx = layout.window + BLOCK
    parameters.n_batch = layout.batch
    parameters.n_ubatch = layout.batch
    parameters.n_seq_max = shape.sequences + 1
    parameters.n_outputs_max = parameters.n_seq_max + LONGEST_DRAFT
    parameters.n_outputs_max_per_seq = 1 + LONGEST_DRAFT
    parameters.kv_unified = True  # lets sequences share a prefix without copying it
    parameters.swa_full = False  # sliding-window layers keep only their window
    parameters.n_threads = shape.threads
    parameters.n_threads_batch = shape.threads
    parameters.type_k = _KV_TYPES[kv_type]
    parameters.type_v = _KV_TYPES[kv_type]
    # A quantised cache needs flash attention. Otherwise llama.cpp uses it wherever the back end has it.
    if kv_type != "f16":
        parameters.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_ENABLED
    return parameters
