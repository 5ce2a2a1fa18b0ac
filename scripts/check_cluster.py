"""Runs two real SGLang workers with SmolLM2 behind the real router, on the CPU, and checks what cachepin gains there.

python3 -m scripts.check_cluster
"""

import subprocess
import sys

from scripts.environment import PYTHON, REPOSITORY
from scripts.isolated import tools_folder

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DOWNLOAD = """import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=["*.json", "model.safetensors"])"""


def main() -> int:
    folder = tools_folder()
    start = [sys.executable, "packaging/cluster/start.py", "--cpu", "--model", MODEL]
    for step in (
        [sys.executable, "run_tests.py", "--set-up-only"],
        [*start, "--environment", folder / "cluster", "--install-only"],
        [PYTHON, "-c", DOWNLOAD, MODEL, folder / "smollm2"],
    ):
        subprocess.run(step, cwd=REPOSITORY, check=True)
    return subprocess.call([PYTHON, "scripts/isolated.py", PYTHON, "-m", "tests.benchmarks.cluster"], cwd=REPOSITORY)


if __name__ == "__main__":
    sys.exit(main())
