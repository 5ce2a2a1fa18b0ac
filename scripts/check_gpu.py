"""Builds the engine and llama-server for this machine's GPU, then runs the logit tests and the benchmarks there.

python3 -m scripts.check_gpu
"""

import os
import subprocess
import sys

from scripts.environment import PYTHON, REPOSITORY, ensure_environment
from scripts.isolated import tools_folder

BENCHMARKS = ("engine_reuse", "engine_speed", "engine_speculation")


def gpu_flag() -> str:
    """Asks the checkout's environment, because the Python that runs this script may not have cachepin."""
    program = "from cachepin.engine.setup.install import gpu_flag; print(gpu_flag())"
    return subprocess.check_output([PYTHON, "-c", program], text=True).strip()


def main() -> int:
    ensure_environment("dev")
    flag = gpu_flag()
    if not flag:
        sys.exit("No GPU was found.")

    # run_tests.py builds whatever is missing, so no CPU build may be left for it to find.
    os.environ["CMAKE_ARGS"] = flag
    os.environ["PIP_NO_CACHE_DIR"] = "1"
    os.environ["CACHEPIN_TEST_TOOLS"] = f"{tools_folder()}-gpu"
    subprocess.run([PYTHON, "-m", "pip", "uninstall", "--yes", "llama-cpp-python"], check=True)

    exit_codes = [subprocess.call([sys.executable, "run_tests.py", "tests/engine"], cwd=REPOSITORY)]
    for name in BENCHMARKS:
        command = [str(PYTHON), "scripts/isolated.py", str(PYTHON), "-m", f"tests.benchmarks.{name}"]
        exit_codes.append(subprocess.call(command, cwd=REPOSITORY))
    return max(exit_codes)


if __name__ == "__main__":
    sys.exit(main())
