"""How much of a model fits where. These are estimates, so loading steps down if one proves too hopeful."""

from collections.abc import Mapping
from dataclasses import dataclass

from cachepin.errors import CachepinError

GB = 2**30
BYTES_PER_VALUE = {"f16": 2.0, "q8_0": 34 / 32, "q4_0": 18 / 32}
LARGEST_DEFAULT_WINDOW, SMALLEST_USEFUL_WINDOW = 131_072, 32_768
_WORKING_ROOM = 1.5 * GB


@dataclass(frozen=True)
class ModelSize:
    weights: int
    layers: int
    trained_window: int
    values_per_token: float

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], weights: int) -> "ModelSize":
        def number(name: str, otherwise: int) -> int:
            value = metadata.get(f"{metadata.get('general.architecture')}.{name}", "")
            return (int(value) if value.isdecimal() else 0) or otherwise

        layers, heads = number("block_count", 1), number("attention.head_count", 1)
        key = number("attention.key_length", number("embedding_length", 128) // heads)
        width = number("attention.head_count_kv", min(heads, 8)) * (key + number("attention.value_length", key))
        # Only layers of full attention grow with the window. Where some slide, at least every other one does.
        growing = layers / number("full_attention_interval", 2 if number("attention.sliding_window", 0) else 1)
        return cls(weights, layers, number("context_length", 4096), growing * width)

    def needs(self, window: int, kv_type: str) -> float:
        return self.weights + window * self.values_per_token * BYTES_PER_VALUE[kv_type]


def fit(size: ModelSize, window: int, kv_type: str, gpu_free: int, ram: int) -> tuple[int, int]:
    """The window, and the layers to offload. A window of 0 asks for the largest that fits."""
    if not window:
        window, room = min(size.trained_window, LARGEST_DEFAULT_WINDOW), (gpu_free or ram * 0.7) - _WORKING_ROOM
        while window > SMALLEST_USEFUL_WINDOW and size.needs(window, kv_type) > room:
            window = max(window // 2, SMALLEST_USEFUL_WINDOW)
    needs = size.needs(window, kv_type)
    if needs > gpu_free + ram:
        raise CachepinError(
            f"With a window of {window:,} tokens this model needs about {needs / GB:.1f} GB, and this machine has "
            f"{(gpu_free + ram) / GB:.1f} GB. Choose a smaller model or context, or the KV type q8_0."
        )
    share = max(0, gpu_free - _WORKING_ROOM) / needs
    return window, size.layers + 1 if share >= 1 else int(size.layers * share)
