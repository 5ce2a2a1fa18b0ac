"""Whether the engine is installed, and the command that builds it for this machine's GPU."""

import platform
import shlex
import shutil
import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("llama-cpp-python==0.3.38", "jinja2", "llguidance", "psutil")
_MODULES = ("llama_cpp", "jinja2", "llguidance", "psutil")
HOW = "Run `cachepin model install`, or click Install the engine."


class GpuKind(StrEnum):
    CUDA = "CUDA"
    ROCM = "ROCm"
    METAL = "Metal"
    VULKAN = "Vulkan"


_CMAKE_OPTIONS = {
    GpuKind.CUDA: "GGML_CUDA",
    GpuKind.ROCM: "GGML_HIP",
    GpuKind.METAL: "GGML_METAL",
    GpuKind.VULKAN: "GGML_VULKAN",
}


def is_installed() -> bool:
    return all(find_spec(module) for module in _MODULES)


def gpu_kind() -> GpuKind | None:
    """A guess from the machine's programs and devices, which works before the engine is installed."""
    if sys.platform == "darwin":
        return GpuKind.METAL if platform.machine() == "arm64" else None
    if shutil.which("nvidia-smi") or Path("/dev/nvidia0").exists():
        return GpuKind.CUDA
    if Path("/dev/kfd").exists():
        return GpuKind.ROCM
    if shutil.which("vulkaninfo") or any(Path("/dev/dri").glob("renderD*")):
        return GpuKind.VULKAN
    return None


def gpu_flag() -> str:
    """For CMake. Empty if there is no GPU."""
    gpu = gpu_kind()
    if gpu is None:
        return ""
    return f"-D{_CMAKE_OPTIONS[gpu]}=on"


def install_command() -> str:
    flags = f"-DLLAVA_BUILD=OFF {gpu_flag()}".strip()
    packages = " ".join(PACKAGES)
    arguments = f"-m pip install --no-cache-dir --force-reinstall {packages}"
    if sys.platform == "win32":
        python = sys.executable.replace("'", "''")  # PowerShell's way of quoting
        return f"$env:CMAKE_ARGS = '{flags}'; & '{python}' {arguments}"
    return f"CMAKE_ARGS='{flags}' {shlex.quote(sys.executable)} {arguments}"


def missing_engine() -> str:
    """What to tell a user who wants a local model, but has no engine."""
    if getattr(sys, "frozen", False):
        return "This bundle has no engine, which is built for each GPU. Install cachepin with pip to use a local model."
    return f"The local model needs the engine. Install it with: {install_command()}"
