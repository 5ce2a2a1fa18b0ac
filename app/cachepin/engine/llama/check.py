"""Tries a build of the engine, in a process of its own, since a bad one may crash it.

A build may list its devices and still have no code that they can run, so it has to decode.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from cachepin.engine.llama import blank_model, library
from cachepin.engine.llama.context import Context, Shape
from cachepin.engine.llama.devices import find_gpus
from cachepin.engine.llama.model import close_model, open_model
from cachepin.engine.tokens import as_tokens
from cachepin.engine.worker.fitting import Layout
from cachepin.engine.worker.scheduler import Feed

_PROMPT = as_tokens([1] * 64)
"""A batch and a single token run through different kernels."""


def check_and_print_gpus() -> None:
    library.start()
    gpus = find_gpus()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "blank.gguf"
        path.write_bytes(blank_model.content())
        for gpu_layers in {0, 2 * bool(gpus)}:  # a model that is too large for the GPU also runs on the CPU
            _decode(path, Layout(blank_model.WINDOW, "f16", gpu_layers))
    print(json.dumps([gpu.name for gpu in gpus]))


def _decode(path: Path, layout: Layout) -> None:
    model = open_model(path, layout)
    if not model:
        raise RuntimeError("it cannot open a model")
    context = Context(model, layout, Shape(sequences=1, threads=1))
    for feed in (Feed(0, 0, _PROMPT, logit_rows=1), Feed(0, len(_PROMPT), _PROMPT[:1], logit_rows=1)):
        rows = context.decode([feed])
        if not rows or not np.isfinite(context.logits(rows[0])).all():
            raise RuntimeError("it decodes nonsense")
    context.close()
    close_model(model)
