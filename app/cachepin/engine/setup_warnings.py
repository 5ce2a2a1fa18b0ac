"""What the user should know about a model that loads, but will not run as well as it could."""

from cachepin.engine import install
from cachepin.engine.fitting import SMALLEST_USEFUL_WINDOW, ModelSize


def setup_warnings(size: ModelSize, window: int, gpu_layers: int, *, has_gpu_build: bool) -> list[str]:
    warnings = []
    gpu = install.gpu_kind()
    if gpu and not has_gpu_build:
        warnings.append(
            f"This machine seems to have a GPU ({gpu}), but the engine runs on the CPU. "
            f"Build it for the GPU with: {install.install_command()}"
        )
    if has_gpu_build and gpu_layers < size.layers:
        warnings.append("Not all layers fit the GPU. A smaller context, or the KV type q8_0, would make it faster.")
    if window > size.trained_window:
        warnings.append(f"The window is beyond the {size.trained_window:,} tokens that the model was trained on.")
    if window < SMALLEST_USEFUL_WINDOW:
        warnings.append(f"A window of {window:,} tokens is small for Claude Code, whose first prompt has about 20,000.")
    return warnings
