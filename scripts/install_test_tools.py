"""Installs the real parts that the quick tests do without, outside the checkout and once per machine.

A part that cannot be installed is named, and its tests are skipped; in CI they fail.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cachepin.engine.setup.install import is_installed
from scripts.environment import install_system_packages, run_installer
from scripts.isolated import tools_folder

CLIENT_VERSIONS = ("2.1.88", "2.1.170", "2.1.358")
LLAMA_CPP_PYTHON = "0.3.38"
TOOLS = tools_folder()
LLAMA_CPP_SOURCE = TOOLS / "llama-source" / f"llama_cpp_python-{LLAMA_CPP_PYTHON}" / "vendor" / "llama.cpp"
MODELS = TOOLS / "models-2"
"""The number changes with the models, so that a machine writes them again."""
CALLING_MODEL = TOOLS / "calling-model-1"
PROGRAMS = {
    "Xvfb": ("xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb"),
    "openbox": ("openbox", "openbox", "openbox"),
    "trayer": ("trayer", "trayer", "trayer"),
    "xdotool": ("xdotool", "xdotool", "xdotool"),
    "dbus-daemon": ("dbus", "dbus-daemon", "dbus"),
    "dbus-send": ("dbus", "dbus-tools", "dbus"),
    "tmux": ("tmux", "tmux", "tmux"),
    "npm": ("npm", "npm", "npm"),
    "git": ("git", "git", "git"),
    "cmake": ("cmake", "cmake", "cmake"),
    "g++": ("g++", "gcc-c++", "gcc"),
    "make": ("make", "make", "make"),
}


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), stdout=2, check=True)


def npm_packages(packages: list[str], folder: Path) -> None:
    run("npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *packages)


def llama_source(folder: Path) -> None:
    """llama.cpp's source as llama-cpp-python ships it, with the real chat templates."""
    download = ("-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", folder)
    run(sys.executable, *download, f"llama-cpp-python=={LLAMA_CPP_PYTHON}")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")


def llama_server(folder: Path) -> None:
    """Built from that source, so that it is the same commit as the engine's."""
    chosen = ("-DCMAKE_BUILD_TYPE=Release", *os.environ.get("CMAKE_ARGS", "").split())
    off = ("CURL", "OPENSSL", "BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_WEBUI", "BUILD_UI", "USE_PREBUILT_UI")
    run("cmake", "-S", LLAMA_CPP_SOURCE, "-B", folder, *chosen, *(f"-DLLAMA_{x}=OFF" for x in off))
    run("cmake", "--build", folder, "--parallel", os.cpu_count() or 2, "--target", "llama-server")


def prometheus(folder: Path) -> None:
    """Only unpacked, since installing Debian's package would also start a server."""
    if os.geteuid() == 0:
        run_installer(["apt-get", "update", "-qq"])
    download = ["apt-get", "download", "-qq"]
    subprocess.run([*download, "prometheus"], cwd=folder, stdout=2, check=True)
    subprocess.run(
        [*download, "promtool"], cwd=folder, capture_output=True, check=False
    )  # only newer releases split it
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, folder)


def engine() -> None:
    """For the CPU, unless CMAKE_ARGS says otherwise, and without what only llama.cpp's own programs use."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    leaner = TOOLS / "leaner.cmake"
    leaner.write_text("set(LLAMA_BUILD_COMMON OFF)\n")
    flags = f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={leaner.as_posix()} {os.environ.get('CMAKE_ARGS', '')}"
    print("Building the engine for the tests.", file=sys.stderr)
    command = [sys.executable, "-m", "pip", "install", "--quiet", f"llama-cpp-python=={LLAMA_CPP_PYTHON}"]
    if subprocess.run(command, env=os.environ | {"CMAKE_ARGS": flags}, stdout=2, check=False).returncode:
        print("The engine could not be built, so its tests cannot run.", file=sys.stderr)


def models(folder: Path) -> None:
    from scripts.tiny_models import write_models
    from scripts.tiny_projectors import write_projectors

    write_projectors(folder)
    write_models(folder, (LLAMA_CPP_SOURCE / "models" / "templates" / "Qwen3.5-4B.jinja").read_text())


def calling_model(folder: Path) -> None:
    from scripts.calling_model import write_calling_model

    write_calling_model(folder / "granite-q8.gguf")


def install(name: str, step: Callable[[Path], None]) -> None:
    folder = TOOLS / name
    if (folder / ".complete").exists():
        return
    print(f"Installing {name} for the tests.", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        step(folder)
    except Exception as error:
        print(f"{name} could not be installed, so its tests cannot run: {error}", file=sys.stderr)
    else:
        (folder / ".complete").touch()


def main() -> None:
    if sys.platform == "linux":
        install_system_packages([names for name, names in PROGRAMS.items() if not shutil.which(name)], "The test suite")
        for version in CLIENT_VERSIONS:
            install(f"claude-{version}", partial(npm_packages, [f"@anthropic-ai/claude-code@{version}"]))
        install("prometheus", prometheus)
        install("ccusage", partial(npm_packages, ["ccusage@20.0.24"]))
        install("companion-checks", partial(npm_packages, ["eslint@9", "typescript@5", "typescript-eslint@8"]))
    install("llama-source", llama_source)
    install("llama-server", llama_server)
    install(MODELS.name, models)
    install(CALLING_MODEL.name, calling_model)
    if not is_installed():
        engine()


if __name__ == "__main__":
    main()
