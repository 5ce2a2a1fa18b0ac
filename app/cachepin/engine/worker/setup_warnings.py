"""What the user should know about a model that loads, but will not run as well as it could."""

from cachepin.engine.setup import install
from cachepin.engine.worker.fitting import SMALLEST_GOOD_WINDOW, Geometry, Layout


def setup_warnings(geometry: Geometry, layout: Layout, *, has_gpu_build: bool) -> list[str]:
    warnings = []
    gpu = install.gpu_kind()
    if gpu and not has_gpu_build:
        warnings.append(f"This machine seems to have a GPU ({gpu}), but the engine runs on the CPU. {install.HOW}")
    if has_gpu_build and layout.gpu_layers < geometry.layers:
        warnings.append("Not all layers fit the GPU. A smaller model, or the KV type q4_0, would be faster.")
    if layout.window > geometry.trained_window:
        warnings.append(f"The window is beyond the {geometry.trained_window:,} tokens that the model was trained on.")
    if layout.window < SMALLEST_GOOD_WINDOW:
        warnings.append(
            f"A window of {layout.window:,} tokens is small for Claude Code, which may then compact all the time. "
            f"It needs about {SMALLEST_GOOD_WINDOW:,}."
        )
    return warnings
