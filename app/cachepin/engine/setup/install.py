"""Where the engine is, and which kind of GPU it should be built for."""

import platform
import shutil
import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

from cachepin.config.paths import Home

VERSION = "0.3.38"
"""Of llama-cpp-python. Its bindings change from one release to the next."""
CHECK_FLAG = "--check-engine"
HOW = "Run `cachepin model install`, or click Install the engine."
MISSING = f"The local model needs the engine. {HOW}"


class GpuKind(StrEnum):
    CUDA = "CUDA"
    ROCM = "ROCm"
    METAL = "Metal"
    VULKAN = "Vulkan"


CMAKE_FLAGS = {
    GpuKind.CUDA: "-DGGML_CUDA=on",
    GpuKind.ROCM: "-DGGML_HIP=on",
    GpuKind.METAL: "-DGGML_METAL=on",
    GpuKind.VULKAN: "-DGGML_VULKAN=on",
}


def engine_folder(home: Home) -> Path:
    """Outside Python's own folders, so that a bundle can use it too."""
    return home.engine / VERSION


def is_installed() -> bool:
    """By us, or with pip."""
    return engine_folder(Home.find()).is_dir() or find_spec("llama_cpp") is not None


def prefer_engine_in(folder: Path) -> None:
    sys.path.insert(0, str(folder))


def gpu_kind() -> GpuKind | None:
    """A guess from the machine's programs and devices, which works before the engine is installed."""
    if sys.platform == "darwin":
        return GpuKind.METAL if platform.machine() == "arm64" else None
    if shutil.which("nvidia-smi") or Path("/dev/nvidia0").exists():
        return GpuKind.CUDA
    if Path("/dev/kfd").exists() or shutil.which("hipinfo"):
        return GpuKind.ROCM
    if shutil.which("vulkaninfo") or any(Path("/dev/dri").glob("renderD*")):
        return GpuKind.VULKAN
    return None


def gpu_flag() -> str:
    """For CMake. Empty if there is no GPU."""
    gpu = gpu_kind()
    return CMAKE_FLAGS[gpu] if gpu else ""
