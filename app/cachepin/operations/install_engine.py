"""Installs the best build of the engine that works on this machine."""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home
from cachepin.config.windows_file_locks import patiently
from cachepin.control.client import ServiceClient
from cachepin.engine.setup import install, wheels
from cachepin.engine.setup.source_build import build_engine
from cachepin.errors import CachepinError

_CHECK_SECONDS = 180
"""Metal compiles its shaders at the first start."""

Tell = Callable[[str], object]


@dataclass(frozen=True)
class _Way:
    name: str
    fill: Callable[[Path], None]
    needs_a_gpu: bool


def install_engine(home: Home, tell: Tell) -> str:
    """Returns what was installed. An earlier engine stays until a new one has proved to work."""
    try:
        with FileLock(home.lock("engine-install"), blocking=False):
            return _install(home, tell)
    except Timeout:
        raise CachepinError("The engine is being installed already.") from None


def _install(home: Home, tell: Tell) -> str:
    draft = home.engine / "draft"
    failures = []
    for way in _ways(home, tell):
        tell(f"Trying {way.name}…")
        try:
            draft.mkdir(parents=True, exist_ok=True)
            way.fill(draft)
            gpus = _gpus_found_by(draft)
            if way.needs_a_gpu and not gpus:
                raise CachepinError("it finds no GPU")
            _put_in_place(home, draft)
        except CachepinError as error:
            failures.append(f"Tried {way.name}, but {error}.")
        else:
            return " ".join([*failures, f"Installed {way.name}. It runs on {', '.join(gpus) or 'the CPU'}."])
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    raise CachepinError(" ".join(["The engine could not be installed.", *failures]))


def _ways(home: Home, tell: Tell) -> list[_Way]:
    def prebuilt(build: str) -> _Way:
        fetch = partial(wheels.fetch_wheel, build, tell=tell)
        return _Way(f"the prebuilt engine for {build}", fetch, needs_a_gpu=build != wheels.CPU)

    def from_source(target: str, cmake_flag: str) -> _Way:
        build = partial(build_engine, cmake_flag, log=home.engine / "build.log")
        return _Way(f"a build from source for {target}", build, needs_a_gpu=bool(cmake_flag))

    gpu = install.gpu_kind()
    ways = [prebuilt(build) for build in wheels.builds_for(gpu)]
    if gpu:
        ways.append(from_source(gpu, install.gpu_flag()))
    return [*ways, prebuilt(wheels.CPU), from_source(wheels.CPU, "")]


def _gpus_found_by(folder: Path) -> list[str]:
    if not (folder / "llama_cpp").is_dir():
        raise CachepinError("it holds no engine")
    command = [*own_command(), install.CHECK_FLAG, str(folder)]
    try:
        check = subprocess.run(command, capture_output=True, timeout=_CHECK_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise CachepinError("it hangs") from None
    if check.returncode:
        _, _, cause = check.stderr.decode(errors="replace").strip().rpartition("\n")
        raise CachepinError(f"it does not run ({cause or f'exit code {check.returncode}'})")
    gpus: list[str] = json.loads(check.stdout.splitlines()[-1])
    return gpus


def _put_in_place(home: Home, draft: Path) -> None:
    service = ServiceClient.find(home)
    if service:
        service.engine("unload")  # the next request then loads the new one, and Windows lets go of the old
    for earlier in home.engine.iterdir():
        if earlier.is_dir() and earlier != draft:
            shutil.rmtree(earlier)
    patiently(lambda: draft.rename(install.engine_folder(home)))
