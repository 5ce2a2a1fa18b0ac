"""Models that people run with Claude Code, and which of them suit this machine."""

import subprocess
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import psutil

from cachepin.engine.setup.install import GpuKind, gpu_kind

_GB = 10**9
_BESIDE_THE_WEIGHTS = 3 * _GB
"""Roughly, for a window of 64K and the buffers. Loading measures it."""
_USABLE_SHARE_OF_RAM = 0.75
"""That is also what macOS lets the GPU have."""


class Fit(StrEnum):
    GPU = "Fits the GPU"
    EXPERTS_IN_RAM = "Fits, with its experts in RAM"
    RAM = "Fits in RAM, but slow"
    TOO_LARGE = "Too large"


@dataclass(frozen=True)
class Suggestion:
    name: str
    about_gb: int
    has_experts: bool
    why: str

    def fit(self, gpu_bytes: int, ram_bytes: int) -> Fit:
        needed = self.about_gb * _GB + _BESIDE_THE_WEIGHTS
        if needed <= gpu_bytes:
            return Fit.GPU
        if needed > gpu_bytes + ram_bytes:
            return Fit.TOO_LARGE
        return Fit.EXPERTS_IN_RAM if self.has_experts and gpu_bytes else Fit.RAM


SUGGESTIONS = (
    Suggestion("unsloth/Qwen3.8-27B-GGUF:Q4_K_M", 17, False, "The one that most people run with Claude Code"),
    Suggestion("unsloth/gemma-4-26B-A4B-it-GGUF:Q4_K_M", 17, True, "Quick, and sees images"),
    Suggestion("unsloth/GLM-4.7-Flash-GGUF:Q4_K_M", 18, True, "Thinks between tool calls"),
    Suggestion("ggml-org/gpt-oss-20b-GGUF", 12, True, "Quick, and trained for tool use"),
    Suggestion("unsloth/Qwen3.5-4B-GGUF:Q4_K_M", 3, False, "For small tasks"),
)


def suggest_models() -> list[tuple[Suggestion, Fit]]:
    """What runs best here comes first."""
    ram_bytes = int(psutil.virtual_memory().total * _USABLE_SHARE_OF_RAM)
    if gpu_kind() is GpuKind.METAL:
        return rank(gpu_bytes=ram_bytes, ram_bytes=0)
    return rank(_nvidias_bytes() or _amds_bytes(), ram_bytes)


def rank(gpu_bytes: int, ram_bytes: int) -> list[tuple[Suggestion, Fit]]:
    def order(rated: tuple[Suggestion, Fit]) -> tuple[int, bool]:
        suggestion, fit = rated
        reads_all_weights_from_ram = fit is Fit.RAM and not suggestion.has_experts
        return list(Fit).index(fit), reads_all_weights_from_ram

    return sorted(((one, one.fit(gpu_bytes, ram_bytes)) for one in SUGGESTIONS), key=order)


def _nvidias_bytes() -> int:
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        sizes = subprocess.run(command, capture_output=True, check=False).stdout.split()
    except OSError:
        return 0
    return sum(int(size) * 2**20 for size in sizes if size.isdigit())


def _amds_bytes() -> int:
    files = Path("/sys/class/drm").glob("card?/device/mem_info_vram_total")
    return max((int(file.read_text()) for file in files), default=0)
