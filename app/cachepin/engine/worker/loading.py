"""Loads a GGUF so that it fits the machine, or says why it cannot be used."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from cachepin.engine.cache import whole_sequences
from cachepin.engine.cache.prefix_cache import Memory
from cachepin.engine.decoding.grammar import Grammars
from cachepin.engine.llama import library
from cachepin.engine.llama.context import Context, Shape
from cachepin.engine.llama.devices import Gpu, find_gpus
from cachepin.engine.llama.measuring import Scales
from cachepin.engine.llama.model import ModelHandle, close_model, open_model
from cachepin.engine.llama.projector import Projector
from cachepin.engine.llama.vocabulary import LlamaVocabulary
from cachepin.engine.prompt.builder import Prompter
from cachepin.engine.prompt.template import CANNOT_CALL, Template
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.setup import model_file
from cachepin.engine.setup.projector_file import find_projector
from cachepin.engine.worker.fitting import GB, Layout, Machine, Needs, explain, fit, room_for_the_cache
from cachepin.engine.worker.setup_warnings import setup_warnings
from cachepin.engine.worker.threads import performance_cores
from cachepin.errors import CachepinError

CACHE_FORMAT = 1
_SPARE_SEQUENCES = 2
"""Beyond one for each running request, so that a waiting conversation can stay live."""
_SHARES_OF_THE_GPU = (0.85, 0.6, 0)
"""Another program may take some of it meanwhile. Loading then tries with each of these."""
_LARGEST_TEMPLATE = 2**20
_ROOM_FOR_A_PROJECTOR = 2
"""Times its file's size, which allows for its buffers. llama.cpp cannot measure those without allocating them."""


@dataclass
class LoadedModel:
    name: str
    context: Context
    memory: Memory
    projector: Projector | None
    vocabulary: LlamaVocabulary
    prompter: Prompter
    metadata: dict[str, str]
    identity: str
    """Everything that saved state depends on. State that was saved under another identity is never used."""
    backend: str
    needs: Needs
    ram_bytes: int
    """For saved prefixes."""
    choices: list[str]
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
    scales = _scales_for(path, settings)
    metadata = scales.metadata
    chat_template = _template_source(settings, metadata)

    gpus = find_gpus()
    projector_path = find_projector(path, settings.projector)
    reserved = _ROOM_FOR_A_PROJECTOR * projector_path.stat().st_size if projector_path else 0
    # llama.cpp loads the weights while Python reads the vocabulary.
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load_weights, path, settings, scales, gpus, reserved)
        vocabulary = LlamaVocabulary(scales.model)
        template = Template(
            chat_template, vocabulary.bos_text, vocabulary.eos_text, keeps_thinking=settings.keep_thinking
        )
    weights, context, layout, needs = loading.result()

    choices = explain(layout, needs, scales.geometry, settings)
    warnings = setup_warnings(scales.geometry, layout, has_gpu_build=bool(gpus))
    if not template.can_call:
        warnings.append(CANNOT_CALL)
    ram_bytes = room_for_the_cache(settings, _machine(gpus), needs)
    if ram_bytes < settings.ram_bytes:
        choices.append(f"The cache in RAM gets {ram_bytes / GB:.1f} GB, since more would not fit.")
    projector = None
    if projector_path:
        try:
            projector = Projector(projector_path, weights, context, context.threads, on_gpu=layout.gpu_layers != 0)
            choices.append(f"It sees images, with {projector_path.name}.")
        except CachepinError as error:
            warnings.append(f"The model cannot see images. {error}")

    copies_ranges = scales.architecture not in whole_sequences.ARCHITECTURES
    context.is_recurrent |= not copies_ranges  # none of them can take tokens back
    return LoadedModel(
        name=_name(settings, metadata),
        context=context,
        memory=context if copies_ranges else whole_sequences.WholeSequences(context),
        vocabulary=vocabulary,
        prompter=Prompter(template, vocabulary, projector),
        projector=projector,
        metadata=metadata,
        sampling=settings.sampling,
        identity=f"{CACHE_FORMAT} {fingerprint} {library.describe_build()} {layout.kv_type} {layout.gpu_layers > 0}",
        backend=_describe_backend(gpus, layout.gpu_layers, scales.geometry.layers),
        needs=needs,
        ram_bytes=ram_bytes,
        choices=choices,
        warnings=warnings,
    )


def _scales_for(path: Path, settings: EngineSettings) -> Scales:
    shape = Shape(settings.parallel + _SPARE_SEQUENCES, settings.threads or performance_cores())
    try:
        return Scales(model_file.all_parts(path), shape)
    except ValueError:
        raise _cannot_load(path) from None


def _load_weights(
    path: Path, settings: EngineSettings, scales: Scales, gpus: list[Gpu], reserved: int
) -> tuple[ModelHandle, Context, Layout, Needs]:
    free = sum(gpu.free_bytes for gpu in gpus)
    if gpus:
        free = max(free - reserved, 1)
    for share in (1, *_SHARES_OF_THE_GPU) if gpus else (1,):
        machine = _machine(gpus)._replace(gpu_free=int(free * share))
        layout = fit(scales.geometry, settings, machine, scales.measure)
        needs = scales.measure(layout)
        scales.close()
        library.errors.clear()
        model = open_model(path, layout)
        if model and needs:
            try:
                return model, Context(model, layout, scales.shape), layout, needs
            except MemoryError:
                close_model(model)
    raise _cannot_load(path)


def _machine(gpus: list[Gpu]) -> Machine:
    return Machine(psutil.virtual_memory().total, is_one_pool=any(gpu.shares_the_ram for gpu in gpus))


def _name(settings: EngineSettings, metadata: dict[str, str]) -> str:
    is_named_by_its_hash = settings.model_name.startswith("sha256-")  # as Ollama's files are
    return (is_named_by_its_hash and metadata.get("general.name", "").replace(" ", "-")) or settings.model_name


def _template_source(settings: EngineSettings, metadata: dict[str, str]) -> str:
    if settings.chat_template:
        path = Path(settings.chat_template)
        if path.stat().st_size > _LARGEST_TEMPLATE:
            raise CachepinError(f"{path} is larger than 1 MB, so it is no chat template.")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise CachepinError(f"The chat template {path} is no UTF-8 text.") from None
    if not metadata.get("tokenizer.chat_template"):
        raise CachepinError(
            f"{settings.model} has no chat template. Choose an instruct model, or set the option chat_template."
        )
    return metadata["tokenizer.chat_template"]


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
