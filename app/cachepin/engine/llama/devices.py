"""The GPUs that this build of llama.cpp can use."""

import ctypes
import sys
from typing import NamedTuple

from llama_cpp._ggml import libggml

from cachepin.engine.llama.library import base_library

_DISCRETE_GPU = 1  # GGML_BACKEND_DEVICE_TYPE_GPU
_INTEGRATED_GPU = 2  # GGML_BACKEND_DEVICE_TYPE_IGPU


class Gpu(NamedTuple):
    name: str
    free_bytes: int
    shares_the_ram: bool


def find_gpus() -> list[Gpu]:
    base = base_library()
    libggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    base.ggml_backend_dev_name.restype = ctypes.c_char_p
    base.ggml_backend_dev_description.restype = ctypes.c_char_p

    gpus = []
    for index in range(libggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(libggml.ggml_backend_dev_get(index))
        free = ctypes.c_size_t()
        total = ctypes.c_size_t()
        base.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        kind = base.ggml_backend_dev_type(device)
        if kind in (_DISCRETE_GPU, _INTEGRATED_GPU):
            name = base.ggml_backend_dev_name(device).decode()
            description = base.ggml_backend_dev_description(device).decode()
            gpus.append(Gpu(f"{name} ({description})", free.value, kind == _INTEGRATED_GPU or sys.platform == "darwin"))
    # llama.cpp does not use an integrated GPU beside a discrete one.
    return [gpu for gpu in gpus if not gpu.shares_the_ram] or gpus
