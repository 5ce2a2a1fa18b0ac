"""Opens a GGUF file, and reads its metadata."""

import ctypes
from pathlib import Path
from typing import Any

from cachepin.engine.llama.library import api

ModelHandle = Any
"""A pointer to llama.cpp's model."""


def open_model(path: Path, gpu_layers: int = 0, *, vocabulary_only: bool = False) -> ModelHandle | None:
    """None if it cannot be loaded. `library.errors` then says why."""
    parameters = api.llama_model_default_params()
    parameters.n_gpu_layers = gpu_layers
    parameters.vocab_only = vocabulary_only
    return api.llama_model_load_from_file(str(path).encode(), parameters)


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
