"""Opens a GGUF file, and reads its metadata."""

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import Any

from cachepin.engine.llama.library import api, base_library
from cachepin.engine.worker.fitting import Layout

ModelHandle = Any
"""A pointer to llama.cpp's model."""


_EXPERTS = r"\.ffn_(up|down|gate|gate_up)_(ch)?exps"
_NO_DEVICES = ctypes.c_void_p()
_ON_THE_CPU = Layout(window=0, kv_type="")


class _Override(ctypes.Structure):
    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


def open_model(
    path: Path,
    layout: Layout = _ON_THE_CPU,
    *,
    only_to_measure: bool = False,
    vocabulary_only: bool = False,
) -> ModelHandle | None:
    """None if it cannot be loaded. `library.errors` then says why."""
    parameters = api.llama_model_default_params()
    parameters.n_gpu_layers = layout.gpu_layers
    parameters.vocab_only = vocabulary_only
    parameters.load_mtp = False
    if not layout.gpu_layers:
        parameters.devices = ctypes.addressof(_NO_DEVICES)  # or a prefill would still take room on a GPU
    if layout.cpu_expert_layers:
        parameters.tensor_buft_overrides = ctypes.addressof(_overrides(_experts_on_the_cpu(layout)))
    if only_to_measure:
        parameters.no_alloc = True
        parameters.load_mode = api.LLAMA_LOAD_MODE_NONE
    return api.llama_model_load_from_file(str(path).encode(), parameters)


def _experts_on_the_cpu(layout: Layout) -> str:
    return rf"blk\.({'|'.join(map(str, range(layout.cpu_expert_layers)))}){_EXPERTS}"


def is_on_the_cpu_as_an_expert(tensor: str, layout: Layout) -> bool:
    return re.match(_experts_on_the_cpu(layout), tensor) is not None


@cache  # the model goes on pointing to them
def _overrides(pattern: str) -> "ctypes.Array[_Override]":
    cpu = base_library().ggml_backend_cpu_buffer_type
    cpu.restype = ctypes.c_void_p
    return (_Override * 2)(_Override(pattern.encode(), cpu()), _Override())


def close_model(model: ModelHandle) -> None:
    api.llama_model_free(model)


def read_metadata(model: ModelHandle) -> dict[str, str]:
    metadata = {}
    for index in range(api.llama_model_meta_count(model)):
        key = _read_text(api.llama_model_meta_key_by_index, model, index)
        metadata[key] = _read_text(api.llama_model_meta_val_str_by_index, model, index)
    return metadata


def _read_text(getter: Any, model: ModelHandle, index: int) -> str:
    length = max(getter(model, index, None, 0), 0)  # without a buffer, it only returns the length
    buffer = ctypes.create_string_buffer(length + 1)
    getter(model, index, buffer, len(buffer))
    return buffer.value.decode(errors="replace")
