"""How large a window fits the machine, and how many layers fit its GPU.

These are estimates. If one proves too hopeful, loading tries again with fewer layers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.errors import CachepinError

GB = 2**30
LARGEST_DEFAULT_WINDOW = 131_072
SMALLEST_USEFUL_WINDOW = 32_768
"""Claude Code's first prompt alone fills a good part of this."""

# A quantised type stores 32 values in a block, with two more bytes for their scale.
_BYTES_PER_VALUE = {"f16": 2.0, "q8_0": 34 / 32, "q4_0": 18 / 32}
_WORKING_BYTES = 1.5 * GB
"""Kept free for llama.cpp's compute buffers."""
_USABLE_SHARE_OF_RAM = 0.7
"""The rest is left to the system and to other programs."""
_USUAL_KV_HEADS = 8
"""Assumed if the metadata gives no single number."""


@dataclass(frozen=True)
class ModelSize:
    weights: int
    """In bytes."""
    layers: int
    trained_window: int
    values_per_token: float
    """What each token adds to the KV cache."""

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], weights: int) -> "ModelSize":
        architecture = metadata.get("general.architecture")

        def number(name: str, default: int) -> int:
            text = metadata.get(f"{architecture}.{name}", "")
            if text.isdecimal() and int(text) > 0:
                return int(text)
            return default

        layers = number("block_count", default=1)
        heads = number("attention.head_count", default=1)
        kv_heads = number("attention.head_count_kv", default=min(heads, _USUAL_KV_HEADS))
        width = number("embedding_length", default=128)
        key_length = number("attention.key_length", default=width // heads)
        value_length = number("attention.value_length", default=key_length)
        values_per_layer = kv_heads * (key_length + value_length)

        # Only layers with full attention grow with the window. If a model has sliding-window layers,
        # they are at least every second one.
        has_sliding_window = number("attention.sliding_window", default=0) > 0
        interval = number("full_attention_interval", default=2 if has_sliding_window else 1)
        growing_layers = layers / interval

        return cls(
            weights=weights,
            layers=layers,
            trained_window=number("context_length", default=4096),
            values_per_token=growing_layers * values_per_layer,
        )

    def bytes_per_token(self, kv_type: str) -> float:
        return self.values_per_token * _BYTES_PER_VALUE[kv_type]

    def bytes_needed(self, window: int, kv_type: str) -> float:
        return self.weights + window * self.bytes_per_token(kv_type)


class Fit(NamedTuple):
    window: int
    gpu_layers: int


def fit(size: ModelSize, window: int, kv_type: str, gpu_free: int, ram: int) -> Fit:
    """A window of 0 asks for the largest that fits."""
    if window == 0:
        memory = gpu_free or ram * _USABLE_SHARE_OF_RAM
        window = _largest_window(size, kv_type, room=memory - _WORKING_BYTES)

    needed = size.bytes_needed(window, kv_type)
    if needed > gpu_free + ram:
        raise CachepinError(
            f"With a window of {window:,} tokens this model needs about {needed / GB:.1f} GB, and this machine has "
            f"{(gpu_free + ram) / GB:.1f} GB. Choose a smaller model or context, or the KV type q8_0."
        )

    share_on_gpu = max(0, gpu_free - _WORKING_BYTES) / needed
    if share_on_gpu >= 1:
        return Fit(window, gpu_layers=size.layers + 1)  # llama.cpp counts the output as one more layer
    return Fit(window, gpu_layers=int(size.layers * share_on_gpu))


def _largest_window(size: ModelSize, kv_type: str, room: float) -> int:
    window = min(size.trained_window, LARGEST_DEFAULT_WINDOW)
    while window > SMALLEST_USEFUL_WINDOW and size.bytes_needed(window, kv_type) > room:
        window = max(window // 2, SMALLEST_USEFUL_WINDOW)
    return window
