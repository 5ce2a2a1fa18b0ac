"""llama.cpp's low-level API: the vocabulary, and a context with several sequences."""

import ctypes
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from llama_cpp._ggml import libggml
from numpy.typing import NDArray

from cachepin.engine.prefix_cache import State
from cachepin.engine.prefix_tree import BLOCK
from cachepin.engine.scheduler import BATCH, Feed
from cachepin.engine.tokens import Tokens

api: Any = llama_cpp
KV_TYPES = {"f16": api.GGML_TYPE_F16, "q8_0": api.GGML_TYPE_Q8_0, "q4_0": api.GGML_TYPE_Q4_0}
_GPU_TYPES, _LOG_ERROR = (1, 2), 4
errors: list[str] = []
"""What llama.cpp has complained of since this was last cleared."""


@api.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR and len(errors) < 8:
        errors.append(text.decode(errors="replace").strip())


def start() -> None:
    api.llama_log_set(_log, None)
    api.llama_backend_init()


def build() -> str:
    return f"{api.__version__} {api.llama_print_system_info().decode()}"


class Gpu(NamedTuple):
    name: str
    free: int


def gpus() -> list[Gpu]:
    library = libggml if hasattr(libggml, "ggml_backend_dev_type") else _ggml_base()
    libggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    library.ggml_backend_dev_name.restype = library.ggml_backend_dev_description.restype = ctypes.c_char_p
    found = []
    for index in range(libggml.ggml_backend_dev_count()):
        device, free, total = ctypes.c_void_p(libggml.ggml_backend_dev_get(index)), ctypes.c_size_t(), ctypes.c_size_t()
        library.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        if library.ggml_backend_dev_type(device) in _GPU_TYPES:
            name, description = library.ggml_backend_dev_name(device), library.ggml_backend_dev_description(device)
            found.append(Gpu(f"{name.decode()} ({description.decode()})", free.value))
    return found


def _ggml_base() -> ctypes.CDLL:
    """Windows does not look for a symbol in a library's dependencies."""
    return api._ctypes_extensions.load_shared_library("ggml-base", api._ggml.libggml_base_path)  # type: ignore[no-any-return]


def load_model(path: Path, gpu_layers: int, *, vocabulary_only: bool = False) -> Any:
    parameters = api.llama_model_default_params()
    parameters.n_gpu_layers, parameters.vocab_only = gpu_layers, vocabulary_only
    return api.llama_model_load_from_file(str(path).encode(), parameters)


def metadata(model: Any) -> dict[str, str]:
    def text(getter: Any, index: int) -> str:
        buffer = ctypes.create_string_buffer(max(getter(model, index, None, 0), 0) + 1)
        getter(model, index, buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    indices = range(api.llama_model_meta_count(model))
    return {text(api.llama_model_meta_key_by_index, i): text(api.llama_model_meta_val_str_by_index, i) for i in indices}


class LlamaVocabulary:
    def __init__(self, model: Any) -> None:
        self.handle = vocab = api.llama_model_get_vocab(model)
        buffer, tokens = ctypes.create_string_buffer(4096), range(api.llama_vocab_n_tokens(vocab))
        self.pieces: list[bytes] = [
            ctypes.string_at(buffer, max(0, api.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)))
            for token in tokens
        ]
        kinds = [api.llama_vocab_get_attr(vocab, token) for token in tokens]

        def marked(kind: int) -> dict[str, int]:
            texts = ((self.pieces[token].decode(errors="replace"), token) for token in tokens if kinds[token] & kind)
            return {text: token for text, token in texts if len(text.strip()) > 2}

        self.controls, self.added = marked(api.LLAMA_TOKEN_ATTR_CONTROL), marked(api.LLAMA_TOKEN_ATTR_USER_DEFINED)
        special = {*self.controls.values(), *self.added.values()}
        # A control token never spells the same as text does.
        self.spellings = [b"\xff%d;" % n if n in special or not piece else piece for n, piece in enumerate(self.pieces)]
        bos, eos = api.llama_vocab_bos(vocab), api.llama_vocab_eos(vocab)
        unusual = (token for token in tokens if kinds[token] != api.LLAMA_TOKEN_ATTR_NORMAL or token == eos)
        self.ends = [token for token in unusual if api.llama_vocab_is_eog(vocab, token)]
        self.start: list[int] = [bos] if api.llama_vocab_get_add_bos(vocab) else []
        self.bos, self.eos = (self.pieces[token].decode(errors="replace") if token >= 0 else "" for token in (bos, eos))

    def tokenize(self, text: str) -> Tokens:
        raw = text.encode()
        tokens = np.empty(len(raw) + 2, np.int32)
        pointer = tokens.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
        return tokens[: api.llama_tokenize(self.handle, raw, len(raw), pointer, len(tokens), False, False)].copy()


class Context:
    """The last sequence is a scratch one, through which ranges are saved and loaded."""

    def __init__(self, model: Any, window: int, sequences: int, kv_type: str, threads: int) -> None:
        parameters = api.llama_context_default_params()
        # Loading a saved block takes room for all of it, even where only a part is wanted.
        parameters.n_ctx, parameters.n_batch, parameters.n_ubatch = window + BLOCK, BATCH, BATCH
        parameters.n_seq_max, parameters.kv_unified, parameters.swa_full = sequences + 1, True, False
        parameters.n_outputs_max = sequences + 1
        parameters.n_threads = parameters.n_threads_batch = threads
        parameters.type_k = parameters.type_v = KV_TYPES[kv_type]
        if kv_type != "f16":  # otherwise it is used wherever the back end has it
            parameters.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_ENABLED
        self.handle = api.llama_init_from_model(model, parameters)
        if not self.handle:
            raise MemoryError
        self.window, self.sequences, self._scratch = window, sequences, sequences
        special = (
            api.llama_model_is_hybrid(model) or api.llama_model_is_recurrent(model) or api.llama_model_n_swa(model)
        )
        self.rolls_back = not special
        self._memory = api.llama_get_memory(self.handle)
        self._vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self._batch = batch = api.llama_batch_init(BATCH, 0, 1)
        self._tokens, self._positions, self._wanted, counts = (
            np.ctypeslib.as_array(pointer, (BATCH,))
            for pointer in (batch.token, batch.pos, batch.logits, batch.n_seq_id)
        )
        counts[:] = 1
        self._no_checkpoint = self.save_checkpoint(self._scratch)

    def decode(self, feeds: Sequence[Feed]) -> list[int] | None:
        places, start, owners = [], 0, self._batch.seq_id
        self._wanted[:] = 0
        for feed in feeds:
            end = start + len(feed.tokens)
            self._tokens[start:end], self._positions[start:end] = (
                feed.tokens,
                range(feed.start, feed.start + end - start),
            )
            for index in range(start, end):
                owners[index][0] = feed.sequence
            self._wanted[end - 1], start = feed.wants_logits, end
            places.append(end - 1)
        self._batch.n_tokens = start
        if (code := api.llama_decode(self.handle, self._batch)) not in (0, 1):
            raise RuntimeError(f"llama_decode gave {code}")
        return None if code else places

    def logits(self, place: int) -> NDArray[np.float32]:
        return np.ctypeslib.as_array(api.llama_get_logits_ith(self.handle, place), (self._vocabulary_size,))

    def clear(self, sequence: int) -> None:
        api.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def share(self, source: int, target: int, end: int, start: int = 0) -> None:
        if start < end:
            api.llama_memory_seq_cp(self._memory, source, target, start, end)

    def save_range(self, sequence: int, start: int, end: int) -> State:
        self.share(sequence, self._scratch, end, start)
        if not self.rolls_back:  # leaves only the state of full attention
            self.load_checkpoint(self._scratch, self._no_checkpoint)
        state = self._save(self._scratch, api.LLAMA_STATE_SEQ_FLAGS_NONE)
        self.clear(self._scratch)
        return state

    def load_range(self, sequence: int, state: State, start: int, end: int) -> bool:
        if loaded := self._load(self._scratch, state, api.LLAMA_STATE_SEQ_FLAGS_NONE):
            self.share(self._scratch, sequence, end, start)
        self.clear(self._scratch)
        return loaded

    def save_checkpoint(self, sequence: int) -> State:
        return self._save(sequence, api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def load_checkpoint(self, sequence: int, state: State) -> bool:
        return self._load(sequence, state, api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def _save(self, sequence: int, flags: int) -> State:
        state = bytearray(size := api.llama_state_seq_get_size_ext(self.handle, sequence, flags))
        api.llama_state_seq_get_data_ext(self.handle, (ctypes.c_uint8 * size).from_buffer(state), size, sequence, flags)
        return state

    def _load(self, sequence: int, state: State, flags: int) -> bool:
        pointer = np.frombuffer(state, np.uint8).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        return bool(api.llama_state_seq_set_data_ext(self.handle, pointer, len(state), sequence, flags))

    def close(self) -> None:
        api.llama_batch_free(self._batch)
        api.llama_free(self.handle)


class Sampler:
    def __init__(self, temperature: float, top_k: int, top_p: float) -> None:
        steps = (
            [api.llama_sampler_init_greedy()]
            if temperature == 0
            else [
                api.llama_sampler_init_top_k(top_k),
                api.llama_sampler_init_top_p(top_p, 1),
                api.llama_sampler_init_temp(temperature),
                api.llama_sampler_init_dist(api.LLAMA_DEFAULT_SEED),
            ]
        )
        self._chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for step in steps:
            api.llama_sampler_chain_add(self._chain, step)
        weakref.finalize(self, api.llama_sampler_free, self._chain)

    def sample(self, context: Context, place: int) -> int:
        return int(api.llama_sampler_sample(self._chain, context.handle, place))
