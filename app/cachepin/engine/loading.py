"""Loads a GGUF so that it fits the machine, or says why it cannot be used."""

import glob
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import xxhash
from llguidance import LLTokenizer
from llguidance.llamacpp import lltokenizer_from_vocab

from cachepin.engine import install, llama
from cachepin.engine.fitting import BYTES_PER_VALUE, SMALLEST_USEFUL_WINDOW, ModelSize, fit
from cachepin.engine.prompt import Prompter
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.template import Template
from cachepin.errors import CachepinError

CACHE_FORMAT = 1
_IDLE_BRANCHES = 2
_SAMPLED_BYTES, _SAMPLES = 2**16, 64


@dataclass
class LoadedModel:
    name: str
    context: llama.Context
    vocabulary: llama.LlamaVocabulary
    prompter: Prompter
    metadata: dict[str, str]
    identity: str
    """All that saved state depends on."""
    backend: str
    gpu_bytes: int
    bytes_per_token: float
    warnings: list[str]

    @cached_property
    def grammar_tokenizer(self) -> LLTokenizer:
        return lltokenizer_from_vocab(self.vocabulary.handle, eos_token=self.vocabulary.ends)


def load(settings: EngineSettings) -> LoadedModel:
    path = Path(settings.model)
    fingerprint = _fingerprint(path)
    llama.start()
    outline, metadata = _read_outline(path)
    parts = path.parent.glob(re.sub(r"-\d{5}(?=-of-\d{5})", "-*", glob.escape(path.name)))
    size, gpus = ModelSize.from_metadata(metadata, sum(part.stat().st_size for part in parts)), llama.gpus()
    free = sum(gpu.free for gpu in gpus)
    window, layers = fit(size, settings.context, settings.kv_type, free, psutil.virtual_memory().total)
    layers = settings.gpu_layers if settings.gpu_layers >= 0 and gpus else layers
    with ThreadPoolExecutor(1) as pool:  # llama.cpp loads the weights while Python reads the vocabulary
        loading = pool.submit(_load_fitting, path, settings, window, layers)
        vocabulary = llama.LlamaVocabulary(outline)
        template = Template(metadata["tokenizer.chat_template"], vocabulary.bos, vocabulary.eos)
    context, layers = loading.result()
    offloaded = f"{', '.join(gpu.name for gpu in gpus)}, {min(layers, size.layers)} of {size.layers} layers"
    backend = offloaded if layers else "CPU"
    return LoadedModel(
        name=path.stem,
        context=context,
        vocabulary=vocabulary,
        prompter=Prompter(template, vocabulary),
        metadata=metadata,
        identity=f"{CACHE_FORMAT} {fingerprint} {llama.build()} {settings.kv_type} {bool(layers)}",
        backend=backend,
        gpu_bytes=max(0, free - sum(gpu.free for gpu in llama.gpus())),
        bytes_per_token=size.values_per_token * BYTES_PER_VALUE[settings.kv_type],
        warnings=_warnings(size, window, layers, has_gpu_build=bool(gpus)),
    )


def _fingerprint(path: Path) -> str:
    """Reading all of a model would take as long as loading it, so samples and the file's time stand in."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise CachepinError(f"{path} is not a GGUF file.")
            stat, digest = path.stat(), xxhash.xxh3_128()
            for sample in range(_SAMPLES):
                file.seek(stat.st_size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLED_BYTES))
    except OSError as error:
        raise CachepinError(f"The model {path} cannot be read: {error.strerror}.") from None
    return f"{digest.hexdigest()} {stat.st_size} {stat.st_mtime_ns}"


def _unusable(path: Path) -> CachepinError:
    cause = llama.errors[0].rpartition("error loading model: ")[2] if llama.errors else "llama.cpp gave no reason"
    return CachepinError(f"{path} is damaged, too large, or of a kind that this llama.cpp does not support ({cause}).")


def _read_outline(path: Path) -> tuple[Any, dict[str, str]]:
    """The model without its weights, and its metadata."""
    if not (model := llama.load_model(path, 0, vocabulary_only=True)):
        raise _unusable(path)
    metadata = llama.metadata(model)
    if not metadata.get("tokenizer.chat_template"):
        raise CachepinError(f"{path} has no chat template, so it is no chat model. Choose an instruct model.")
    return model, metadata


def _load_fitting(path: Path, settings: EngineSettings, window: int, layers: int) -> tuple[llama.Context, int]:
    threads = psutil.cpu_count(logical=False) or 4
    if hasattr(os, "sched_getaffinity"):
        threads = min(threads, len(os.sched_getaffinity(0)))
    for offloaded in dict.fromkeys((layers, layers * 7 // 8, layers * 3 // 4, layers // 2, 0)):
        llama.errors.clear()
        if model := llama.load_model(path, offloaded):
            try:
                sequences = settings.parallel + _IDLE_BRANCHES
                return llama.Context(model, window, sequences, settings.kv_type, threads), offloaded
            except MemoryError:
                llama.api.llama_model_free(model)
    raise _unusable(path)


def _warnings(size: ModelSize, window: int, layers: int, *, has_gpu_build: bool) -> list[str]:
    gpu = install.gpu_kind()
    cases = {
        f"This machine seems to have a GPU ({gpu}), but the engine runs on the CPU. Build it for the GPU with: "
        f"{install.install_command()}": gpu and not has_gpu_build,
        "Not all layers fit the GPU. A smaller context, or the KV type q8_0, would make it faster.": has_gpu_build
        and layers < size.layers,
        f"The window is beyond the {size.trained_window:,} tokens that the model was trained on.": window
        > size.trained_window,
        f"A window of {window:,} tokens is small for Claude Code, whose first prompt has about 20,000.": window
        < SMALLEST_USEFUL_WINDOW,
    }
    return [warning for warning, applies in cases.items() if applies]
