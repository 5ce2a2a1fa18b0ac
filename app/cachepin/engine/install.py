"""Whether the engine is installed, and the command that builds it for this machine's GPU."""

import platform
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("llama-cpp-python==0.3.38", "jinja2", "llguidance", "psutil")
_FLAGS = {"CUDA": "GGML_CUDA", "ROCm": "GGML_HIP", "Metal": "GGML_METAL", "Vulkan": "GGML_VULKAN"}


def is_installed() -> bool:
    return all(map(find_spec, ("llama_cpp", "jinja2", "llguidance", "psutil")))


def gpu_kind() -> str | None:
    if sys.platform == "darwin":
        return "Metal" if platform.machine() == "arm64" else None
    if shutil.which("nvidia-smi") or Path("/dev/nvidia0").exists():
        return "CUDA"
    if Path("/dev/kfd").exists():
        return "ROCm"
    return "Vulkan" if shutil.which("vulkaninfo") or any(Path("/dev/dri").glob("renderD*")) else None


def gpu_flag() -> str:
    return f"-D{_FLAGS[gpu]}=on" if (gpu := gpu_kind()) else ""


def install_command() -> str:
    flags = f"-DLLAVA_BUILD=OFF {gpu_flag()}".strip()
    arguments = " ".join(("-m pip install --no-cache-dir --force-reinstall", *PACKAGES))
    if sys.platform == "win32":
        python = sys.executable.replace("'", "''")
        return f"$env:CMAKE_ARGS = '{flags}'; & '{python}' {arguments}"
    return f"CMAKE_ARGS='{flags}' {shlex.quote(sys.executable)} {arguments}"


def missing_engine() -> str:
    if getattr(sys, "frozen", False):
        return "This bundle has no engine, which is built for each GPU. Install cachepin with pip to use a local model."
    return f"The local model needs the engine. Install it with: {install_command()}"
