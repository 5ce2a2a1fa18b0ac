"""Chooses the window, the KV type and what goes to the GPU, from what llama.cpp says that each would take."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from cachepin.engine.protocol import EngineSettings
from cachepin.errors import CachepinError

GB = 2**30
SMALLEST_GOOD_WINDOW = 65_536
"""With half of this, Claude Code compacts again after every few files that it reads."""
_GOOD_WINDOWS = (131_072, 98_304, SMALLEST_GOOD_WINDOW)
_SMALL_WINDOWS = (49_152, 32_768, 16_384)
_KV_TYPES = ("f16", "q8_0", "q4_0")
_GPU_RESERVE = GB // 2
"""For the driver's own needs, and for the desktop."""
_USABLE_SHARE_OF_RAM = 0.8
"""The rest is left to the system and to other programs."""
_SMALLEST_GOOD_CACHE = GB
"""In RAM. Down to this size, the cache gives way to the model."""
_BATCH = 512
_BATCH_WITH_EXPERTS_ON_THE_CPU = 2048
"""They are copied to the GPU for each batch of a prefill."""


@dataclass(frozen=True)
class Layout:
    window: int
    kv_type: str
    gpu_layers: int = 0
    """llama.cpp counts the output as one more layer."""
    cpu_expert_layers: int = 0
    """The first so many layers keep their experts on the CPU."""

    @property
    def batch(self) -> int:
        return _BATCH_WITH_EXPERTS_ON_THE_CPU if self.cpu_expert_layers else _BATCH


class Needs(NamedTuple):
    """In bytes."""

    gpu: int
    host: int
    growing: int = 0
    """The part of both that grows with the window."""


class Geometry(NamedTuple):
    layers: int
    trained_window: int
    has_experts: bool


class Machine(NamedTuple):
    ram: int
    gpu_free: int = 0
    is_one_pool: bool = False
    """The GPU's memory is part of the RAM."""

    def ram_left(self, needs: Needs, share_of_ram: float = _USABLE_SHARE_OF_RAM) -> int:
        return int(self.ram * share_of_ram) - needs.host - needs.gpu * self.is_one_pool

    def holds(self, needs: Needs | None, beside: int = 0, share_of_ram: float = _USABLE_SHARE_OF_RAM) -> bool:
        return needs is not None and self.holds_on_the_gpu(needs) and self.ram_left(needs, share_of_ram) >= beside

    def holds_on_the_gpu(self, needs: Needs | None) -> bool:
        return needs is not None and needs.gpu <= max(0, self.gpu_free - _GPU_RESERVE)


Measure = Callable[[Layout], Needs | None]
"""None for a layout that the model does not support."""


def fit(geometry: Geometry, settings: EngineSettings, machine: Machine, measure: Measure) -> Layout:
    """Gives up, in this order: a window above 64K, f16, the experts or whole layers on the GPU, q8_0, and 64K."""
    kv_types = _KV_TYPES if settings.kv_type == "auto" else (settings.kv_type,)
    good_windows = _windows(_GOOD_WINDOWS, geometry, settings)
    is_placed_by_the_user = machine.gpu_free > 0 and settings.gpu_layers >= 0
    gpu_layers = settings.gpu_layers if is_placed_by_the_user else (geometry.layers + 1) * (machine.gpu_free > 0)
    cache = min(settings.ram_bytes, _SMALLEST_GOOD_CACHE)
    for kv_type in kv_types[:2]:
        for window in good_windows:
            layout = Layout(window, kv_type, gpu_layers)
            if machine.holds(measure(layout), beside=cache):
                return layout

    smallest: tuple[Layout, Needs] | None = None
    for layout in _lesser_layouts(good_windows[-1], kv_types, geometry, settings, gpu_layers):
        if measure(layout) is None:
            continue
        placed = layout if is_placed_by_the_user else _placed(layout, geometry, machine, measure)
        needs = measure(placed)
        if machine.holds(needs, beside=cache):
            return placed
        if needs and (smallest is None or sum(needs[:2]) < sum(smallest[1][:2])):
            smallest = (placed, needs)
    if smallest is None:
        raise CachepinError(f"llama.cpp cannot run this model with the KV type {settings.kv_type}.")
    layout, needs = smallest
    if machine.holds(needs._replace(gpu=0) if is_placed_by_the_user else needs, share_of_ram=1):
        return layout
    memory = machine.ram + machine.gpu_free * (not machine.is_one_pool)
    raise CachepinError(
        f"With a window of {layout.window:,} tokens this model needs {(needs.gpu + needs.host) / GB:.1f} GB, "
        f"and this machine has {memory / GB:.1f} GB. Choose a smaller model or context."
    )


def room_for_the_cache(settings: EngineSettings, machine: Machine, needs: Needs) -> int:
    """In RAM. What does not fit there goes to disk."""
    return max(0, min(settings.ram_bytes, machine.ram_left(needs)))


def _windows(sizes: tuple[int, ...], geometry: Geometry, settings: EngineSettings) -> list[int]:
    if settings.context:
        return [settings.context]
    return list(dict.fromkeys(min(size, geometry.trained_window) for size in sizes))


def _lesser_layouts(
    good_window: int, kv_types: tuple[str, ...], geometry: Geometry, settings: EngineSettings, gpu_layers: int
) -> Iterator[Layout]:
    # Some models cannot have a quantised cache, so the best type stays as the last choice.
    for window in dict.fromkeys([good_window, *_windows(_SMALL_WINDOWS, geometry, settings)]):
        for kv_type in (*kv_types[1:], kv_types[0]):
            yield Layout(window, kv_type, gpu_layers)


def _placed(layout: Layout, geometry: Geometry, machine: Machine, measure: Measure) -> Layout:
    """With as little as possible taken off the GPU. Experts go first, since each token uses only a few of them."""
    if not layout.gpu_layers:
        return layout
    experts = geometry.layers if geometry.has_experts else 0
    steps = [replace(layout, cpu_expert_layers=count) for count in range(experts + 1)]
    steps += [replace(steps[-1], gpu_layers=count) for count in reversed(range(1, layout.gpu_layers))]
    first = bisect_left(steps, True, key=lambda step: machine.holds_on_the_gpu(measure(step)))
    return steps[first] if first < len(steps) else replace(layout, gpu_layers=0)


def explain(layout: Layout, needs: Needs, geometry: Geometry, settings: EngineSettings) -> list[str]:
    memory = f"{needs.host / GB:.1f} GB of RAM"
    if needs.gpu:
        memory = f"{needs.gpu / GB:.1f} GB on the GPU and {memory}"
    if settings.context:
        why = "as you have set"
    elif layout.window == geometry.trained_window:
        why = "all that the model was trained on"
    elif layout.window == _GOOD_WINDOWS[0]:
        why = "the most that is chosen unasked"
    else:
        why = "since more would not fit"
    lines = [f"A window of {layout.window:,} tokens, {why}. With the KV type {layout.kv_type} that takes {memory}."]
    if settings.kv_type == "auto" and layout.kv_type != _KV_TYPES[0]:
        lines.append("The KV cache is quantised, so that the window need not be smaller.")
    if layout.cpu_expert_layers:
        count = f"{layout.cpu_expert_layers} of {geometry.layers}"
        lines.append(f"The experts of {count} layers stay on the CPU, which is faster than whole layers there.")
    return lines
