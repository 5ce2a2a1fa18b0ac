"""Runs the engine's logit tests on a Vulkan build, under Mesa's software driver. It needs Linux, and no GPU.

python3 -m scripts.check_vulkan [PYTEST ARGUMENT...]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.environment import PYTHON, REPOSITORY, conda_packages, install_system_packages
from scripts.isolated import tools_folder

FOLDER = tools_folder() / "vulkan"
PACKAGES = [
    ("libvulkan-dev", "vulkan-loader-devel", "vulkan-icd-loader"),
    ("glslc", "glslc", "shaderc"),
    ("spirv-headers", "spirv-headers-devel", "spirv-headers"),
]
# Forks, saved state, sharing and memory. The software driver is too slow for all of the engine's tests.
TESTS = [
    "tests/engine/cache/test_prefix_cache.py::test_a_next_turn_a_fork_and_a_rollback",
    "tests/engine/cache/test_prefix_cache.py::test_evicted_branches_come_back_from_ram_or_disk",
    "tests/engine/cache/test_prefix_cache.py::test_agents_that_arrive_together_prefill_their_common_prefix_once",
    "tests/engine/worker/test_fitting.py::test_predicted_memory_is_what_llama_cpp_then_allocates",
]


def build(source: Path) -> None:
    """From the source that the bindings ship. Another commit's library may crash under them."""
    install_system_packages(PACKAGES, "The Vulkan check")
    headers = conda_packages(tools_folder() / "vulkan-headers", "libvulkan-headers")  # Debian 12's are too old
    options = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "APP")]
    options += ["-DBUILD_SHARED_LIBS=on", "-DGGML_VULKAN=on", f"-DVulkan_INCLUDE_DIR={headers / 'include'}"]
    options += ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"]  # the time goes to the driver
    subprocess.run(["cmake", "-S", source, "-B", FOLDER, *options], check=True)
    subprocess.run(["cmake", "--build", FOLDER, "--parallel", str(os.cpu_count()), "--target", "llama"], check=True)


def software_driver() -> Path:
    """Not Debian 12's: Mesa 22.3 crashes once llama.cpp has freed a buffer that an unused descriptor still names."""
    folder = conda_packages(tools_folder() / "lavapipe", "mesa-lavapipe>=25")
    return next(folder.glob("share/vulkan/icd.d/lvp_icd*.json"))


def bindings_for_the_build() -> Path:
    """A copy, since LLAMA_CPP_LIB_PATH moves only libllama, and the bindings would load their own ggml beside it."""
    find = "import importlib.util; print(importlib.util.find_spec('llama_cpp').origin)"
    installed = Path(subprocess.check_output([PYTHON, "-c", find], text=True).strip()).parent
    copy = FOLDER / "bindings" / installed.name
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(installed, copy, ignore=shutil.ignore_patterns("lib"))
    (copy / "lib").symlink_to(FOLDER / "bin")
    return copy.parent


def main() -> int:
    subprocess.run([sys.executable, "run_tests.py", "--all", "--set-up-only"], cwd=REPOSITORY, check=True)
    if not (FOLDER / "bin" / "libllama.so").exists():
        build(next(tools_folder().glob("llama-source/*/vendor/llama.cpp")))
    os.environ["PYTHONPATH"] = str(bindings_for_the_build())
    os.environ["VK_ICD_FILENAMES"] = str(software_driver())
    os.environ["GGML_VK_DISABLE_F16"] = "1"  # sums in half precision would round by more than the tests' tolerance
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"  # llama.cpp passes over a software driver unless it is named
    gpus = subprocess.check_output([PYTHON, "-m", "cachepin", "--check-engine", FOLDER], text=True)
    if "Vulkan" not in gpus:
        sys.exit("The build finds no Vulkan device.")
    print(f"Testing on {gpus}", flush=True)
    tests = sys.argv[1:] or TESTS
    return subprocess.call([sys.executable, "run_tests.py", "--timeout=1800", *tests], cwd=REPOSITORY)


if __name__ == "__main__":
    sys.exit(main())
