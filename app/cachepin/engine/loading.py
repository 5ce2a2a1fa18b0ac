"""Loads a GGUF so that it fits the machine, or says why it cannot be used."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from cachepin.engine import model_file
from cachepin.engine.fitting import ModelSize, fit
from cachepin.engine.grammar import Grammars
from cachepin.engine.llama import library
from cachepin.engine.llama.context import Context
from cachepin.engine.llama.devices import Gpu, find_gpus
from cachepin.engine.llama.model import close_model, open_model, read_metadata
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt import Prompter
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.setup_warnings import setup_warnings
from cachepin.engine.template import Template
from cachepin.errors import CachepinError

CACHE_FORMAT = 1
_SPARE_SEQUENCES = 2
"""Beyond one for each running request, so that a waiting conversation can stay live."""
_SHARES_OF_GPU_LAYERS = (1, 7 / 8, 3 / 4, 1 / 2, 0)
"""Of the layers that should fit the GPU. Loading tries each in turn."""
_THREADS_IF_UNKNOWN = 4


@dataclass
class LoadedModel:
    name: str
    context: Context
    vocabulary: LlamaVocabulary
    prompter: Prompter
    metadata: dict[str, str]
    identity: str
    """Everything that saved state depends on. State that was saved under another identity is never used."""
    backend: str
    gpu_bytes: int
    bytes_per_token: float
    warnings: list[str]
    sampling: dict[str, float]
    """The user's options that override the model's own."""

    @cached_property
    def grammars(self) -> Grammars:
        return Grammars(self.vocabulary.pieces, self.prompter.tokenizer.markup.values(), self.vocabulary.reply_ends)


def load(settings: EngineSettings) -> LoadedModel:
    path = Path(settings.model)
    fingerprint = model_file.fingerprint(path)
    library.start()

    without_weights = open_model(path, vocabulary_only=True)
    if not without_weights:
        raise _cannot_load(path)
    metadata = read_metadata(without_weights)
    chat_template = metadata.get("tokenizer.chat_template")
    if not chat_template:
        raise CachepinError(f"{path} has no chat template, so it is no chat model. Choose an instruct model.")

    size = ModelSize.from_metadata(metadata, weights=model_file.size_of_all_parts(path))
    gpus = find_gpus()
    ram = psutil.virtual_memory().total
    window, gpu_layers = fit(size, settings.context, settings.kv_type, _free_bytes(gpus), ram)
    if gpus and settings.gpu_layers >= 0:
        gpu_layers = settings.gpu_layers

    # llama.cpp loads the weights while Python reads the vocabulary.
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load_weights, path, settings, window, gpu_layers)
        vocabulary = LlamaVocabulary(without_weights)
        template = Template(
            chat_template, vocabulary.bos_text, vocabulary.eos_text, keeps_thinking=settings.keep_thinking
        )
    context, gpu_layers = loading.result()

    uses_gpu = gpu_layers > 0
    return LoadedModel(
        name=settings.model_name,
        context=context,
        vocabulary=vocabulary,
        prompter=Prompter(template, vocabulary),
        metadata=metadata,
        sampling=settings.sampling,
        identity=f"{CACHE_FORMAT} {fingerprint} {library.describe_build()} {settings.kv_type} {uses_gpu}",
        backend=_describe_backend(gpus, gpu_layers, size.layers),
        gpu_bytes=max(0, _free_bytes(gpus) - _free_bytes(find_gpus())),
        bytes_per_token=size.bytes_per_token(settings.kv_type),
        warnings=setup_warnings(size, window, gpu_layers, has_gpu_build=bool(gpus)),
    )


def _load_weights(path: Path, settings: EngineSettings, window: int, most_gpu_layers: int) -> tuple[Context, int]:
    """The context, and how many layers went to the GPU in the end."""
    sequences = settings.parallel + _SPARE_SEQUENCES
    attempts = {int(most_gpu_layers * share) for share in _SHARES_OF_GPU_LAYERS}
    for gpu_layers in sorted(attempts, reverse=True):
        library.errors.clear()
        model = open_model(path, gpu_layers)
        if not model:
            continue
        try:
            context = Context(model, window, sequences, settings.kv_type, _thread_count())
        except MemoryError:
            close_model(model)
            continue
        return context, gpu_layers
    raise _cannot_load(path)


def _thread_count() -> int:
    """One for each physical core that this process may use."""
    cores = psutil.cpu_count(logical=False) or _THREADS_IF_UNKNOWN
    if hasattr(os, "sched_getaffinity"):
        return min(cores, len(os.sched_getaffinity(0)))
    return cores


def _free_bytes(gpus: list[Gpu]) -> int:
    return sum(gpu.free_bytes for gpu in gpus)


def _describe_backend(gpus: list[Gpu], gpu_layers: int, layers: int) -> str:
    if gpu_layers == 0:
        return "CPU"
    names = ", ".join(gpu.name for gpu in gpus)
    return f"{names}, {min(gpu_layers, layers)} of {layers} layers"


def _cannot_load(path: Path) -> CachepinError:
    cause = "llama.cpp gave no reason"
    if library.errors:
        _, _, cause = library.errors[0].rpartition("error loading model: ")
    return CachepinError(f"{path} is damaged, too large, or of a kind that this llama.cpp does not support ({cause}).")
