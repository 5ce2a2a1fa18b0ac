"""Asks llama.cpp what a layout would take, by loading the model and making its context without allocating either.

Its function for that returns a C++ map, which ctypes cannot read. So the sizes come from its log, and
those of the weights from its list of the file's tensors.
"""

import ctypes
import re
from collections import Counter
from functools import cache
from pathlib import Path

from cachepin.engine.llama import library
from cachepin.engine.llama.context import Context, Shape
from cachepin.engine.llama.library import api
from cachepin.engine.llama.model import ModelHandle, close_model, is_on_the_cpu_as_an_expert, open_model, read_metadata
from cachepin.engine.worker.fitting import Geometry, Layout, Needs

_MIB = 2**20
_LAYER_DEVICE = re.compile(r"load_tensors: layer +(\d+) assigned to device (\w+)")
_UNUSED_TENSOR = re.compile(r"model has unused tensor (\S+)")
_BUFFER = re.compile(r"(?P<device>\S+) +(?P<kind>compute|output) buffer size = +(?P<mib>[\d.]+) MiB")
_STATE_LAYER = re.compile(r"llama_(?:kv_cache|memory_recurrent)\W+layer +\d+: dev = (?P<device>\w+)")
_STATE_SIZE = re.compile(r"llama_(?:kv_cache|memory_recurrent): size = +(?P<mib>[\d.]+) MiB \( *(?P<cells>\d+) cells")
_LAYER_OF_A_TENSOR = re.compile(r"blk\.(\d+)\.")


class _GgufParameters(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


class Scales:
    """Weighs one model's layouts."""

    def __init__(self, parts: list[Path], shape: Shape) -> None:
        """Raises ValueError if llama.cpp cannot load the model. `library.errors` then says why."""
        self._path = parts[0]
        self.shape = shape
        self._tensors = {name: size for part in parts for name, size in _tensor_sizes(part).items()}
        self._placement = (0, 0)
        self._weighed: tuple[ModelHandle, str] | None = None
        self.model, self._log = self._open(Layout(0, ""))
        """It has the vocabulary, and no weights."""
        self.metadata = read_metadata(self.model)
        self.architecture = self.metadata.get("general.architecture", "")
        self.geometry = Geometry(
            layers=api.llama_model_n_layer(self.model) + api.llama_model_n_layer_nextn(self.model),
            trained_window=api.llama_model_n_ctx_train(self.model),
            has_experts=any("_exps" in name for name in self._tensors),
        )
        self.measure = cache(self._measure)

    def _open(self, layout: Layout) -> tuple[ModelHandle, str]:
        with library.listening() as log:
            model = open_model(self._path, layout, only_to_measure=True)
        if not model:
            raise ValueError
        return model, "".join(log)

    def _measure(self, layout: Layout) -> Needs | None:
        placement = (layout.gpu_layers, layout.cpu_expert_layers)
        if placement != self._placement:
            self.close()
            self._weighed = self._open(layout)
            self._placement = placement
        model, model_log = self._weighed or (self.model, self._log)
        with library.listening() as log:
            try:
                Context(model, layout, self.shape, only_to_measure=True).close()
            except MemoryError:
                return None
        weights = self._weights(layout, model_log)
        buffers, growing = _buffers(log, layout.window)
        return Needs(weights[True] + buffers[True], weights[False] + buffers[False], growing)

    def _weights(self, layout: Layout, log: str) -> Counter[bool]:
        """By whether they are on the GPU."""
        on_the_gpu = {int(layer): _is_a_gpu(device) for layer, device in _LAYER_DEVICE.findall(log)}
        output_is_on_the_gpu = on_the_gpu[max(on_the_gpu)]
        unused = set(_UNUSED_TENSOR.findall(log))
        sizes: Counter[bool] = Counter()
        for name, size in self._tensors.items():
            layer = _LAYER_OF_A_TENSOR.match(name)
            if name in unused:
                continue
            if layer:
                sizes[on_the_gpu.get(int(layer[1]), False) and not is_on_the_cpu_as_an_expert(name, layout)] += size
            else:
                sizes[output_is_on_the_gpu and name.startswith("output")] += size
        if output_is_on_the_gpu and "output.weight" not in self._tensors:  # the embedding then serves twice
            sizes[True] += self._tensors.get("token_embd.weight", 0)
        return sizes

    def close(self) -> None:
        """`model` stays open."""
        if self._weighed:
            close_model(self._weighed[0])
        self._weighed = None


def _is_a_gpu(device: str) -> bool:
    return not device.startswith(("CPU", "BLAS")) and not device.endswith("_Host")


def _buffers(log: list[str], window: int) -> tuple[Counter[bool], int]:
    sizes: Counter[bool] = Counter()
    growing = 0
    layers: list[bool] = []
    for line in log:
        buffer = _BUFFER.search(line)
        layer = _STATE_LAYER.match(line)
        state = _STATE_SIZE.match(line)
        if buffer:
            sizes[_is_a_gpu(buffer["device"])] += int(float(buffer["mib"]) * _MIB)
        elif layer:
            layers.append(_is_a_gpu(layer["device"]))
        elif state:  # it follows the list of its layers
            size = int(float(state["mib"]) * _MIB)
            for is_on_the_gpu in layers:
                sizes[is_on_the_gpu] += size // len(layers)
            growing += size * (int(state["cells"]) >= window)
            layers = []
    return sizes, growing


def _tensor_sizes(path: Path) -> dict[str, int]:
    base = library.base_library()
    base.gguf_init_from_file.restype = ctypes.c_void_p
    base.gguf_get_n_tensors.restype = ctypes.c_int64
    base.gguf_get_tensor_name.restype = ctypes.c_char_p
    base.gguf_get_tensor_size.restype = ctypes.c_size_t
    file = ctypes.c_void_p(base.gguf_init_from_file(str(path).encode(), _GgufParameters(True, None)))
    if not file:
        raise ValueError
    sizes = {}
    for index in map(ctypes.c_int64, range(base.gguf_get_n_tensors(file))):
        sizes[base.gguf_get_tensor_name(file, index).decode(errors="replace")] = base.gguf_get_tensor_size(file, index)
    base.gguf_free(file)
    return sizes
