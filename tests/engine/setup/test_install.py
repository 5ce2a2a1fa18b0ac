"""From nothing to a model: the engine, and the models that are on the machine already."""

import io
import json
import os
import zipfile
from pathlib import Path

import psutil
import pytest

from cachepin.engine.setup import install
from cachepin.engine.setup.suggested_models import Fit, rank
from tests.support.engine_index import EngineIndex, engine_wheel, zipped
from tests.support.needs import linux_only, model_file, posix_only
from tests.support.processes import cachepin, cachepin_json, failure

GB = 10**9
NO_TOOLKIT = zipped({"llama_cpp/__init__.py": "raise OSError('libcudart.so.12: cannot open shared object file')"})


@pytest.fixture
def index(stack, monkeypatch):
    index = stack.enter_context(EngineIndex({}))
    monkeypatch.setenv("CACHEPIN_ENGINE_INDEX", index.url)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    return index


def put(path, content=b"GGUF"):
    path = Path.home() / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.engine
def test_the_worker_runs_the_installed_engine(home, index):
    index.wheels["cpu"] = engine_wheel()
    assert "It runs on the CPU" in cachepin("model", "install").stdout
    worker = psutil.Process(cachepin_json("model", "load", model_file("tiny-llama"))["pid"])
    libraries = [part.path for part in worker.memory_maps() if "libllama" in part.path]
    assert libraries and all(Path(library).is_relative_to(home.engine) for library in libraries)


@linux_only
@pytest.mark.engine
def test_each_build_that_does_not_work_is_passed_over_with_its_reason(index, monkeypatch):
    program = put("bin/nvidia-smi", b"#!/bin/sh\necho '| Driver Version: 570.1   CUDA Version: 12.8 |'")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    index.wheels = {"cu125": NO_TOOLKIT, "vulkan": engine_wheel(), "cpu": engine_wheel()}
    said = cachepin("model", "install").stdout
    assert "cu125, but it does not run (OSError: libcudart" in said
    assert "cu118, but 127.0.0.1 answered 404" in said and "cu13" not in said
    assert "vulkan, but it finds no GPU" in said
    assert "source for CUDA, but it needs a C++ compiler" in said
    assert "Installed the prebuilt engine for cpu" in said


@pytest.mark.engine
def test_a_build_that_starts_but_cannot_decode_is_not_installed(index):
    with zipfile.ZipFile(io.BytesIO(engine_wheel())) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    files["llama_cpp/__init__.py"] += b"\nimport os\nllama_decode = lambda *_: os._exit(132)\n"
    index.wheels["cpu"] = zipped(files)
    assert "it does not run (exit code 132)" in failure("model", "install")


def test_a_wheel_that_cannot_be_unpacked_is_passed_over(index):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a", b"text" * 100)
    start_of_the_data = 31
    index.wheels["cpu"] = content.getvalue()[:start_of_the_data] + b"\xff" + content.getvalue()[start_of_the_data + 1 :]
    assert "could not be unpacked" in failure("model", "install")


@pytest.mark.engine
def test_a_failed_install_keeps_the_earlier_engine(home, index):
    index.wheels["cpu"] = engine_wheel()
    cachepin("model", "install")
    index.damages = True
    assert "arrived damaged" in failure("model", "install")
    assert [path for path in home.engine.iterdir() if path.is_dir()] == [install.engine_folder(home)]


@posix_only
def test_other_programs_models_are_listed_and_can_be_named():
    layers = [{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:ab"}]
    put(".ollama/models/manifests/registry.ollama.ai/library/qwen3.8/27b", json.dumps({"layers": layers}).encode())
    put(".ollama/models/manifests/registry.ollama.ai/library/big/cloud", b'{"layers": null}')
    blob = put(".ollama/models/blobs/sha256-ab")
    put(".lmstudio/settings.json", json.dumps({"downloadsFolder": str(Path.home() / "disk")}).encode())
    for name in ("glm-00001-of-00002", "glm-00002-of-00002", "mmproj-F16"):
        put(f"disk/owner/glm/{name}.gguf")
    put(".cache/llama.cpp/owner_oss.gguf")
    snapshot = put(".cache/huggingface/hub/models--o--gemma/snapshots/1/gemma.gguf").parent
    (snapshot / "unfinished.gguf").symlink_to("../../blobs/none")

    found = [(one["name"], one["kept_by"], one["size_bytes"]) for one in cachepin_json("model", "list")["found"]]
    assert found == [
        ("qwen3.8:27b", "Ollama", 4),
        ("glm", "LM Studio", 8),
        ("owner_oss", "llama.cpp", 4),
        ("gemma", "Hugging Face", 4),
    ]
    assert "qwen3.8:27b" in cachepin("model", "list").stdout
    cachepin("model", "unload", "qwen3.8:27b")
    assert cachepin_json("config", "model") == {"model": str(blob)}


@pytest.mark.parametrize(
    ("gpu", "ram", "first", "fit"),
    [
        (24, 32, "Qwen3.8", Fit.GPU),
        (16, 32, "gpt-oss", Fit.GPU),
        (4, 32, "gemma", Fit.EXPERTS_IN_RAM),
        (0, 8, "4B", Fit.RAM),
    ],
)
def test_what_runs_best_is_suggested_first(gpu, ram, first, fit):
    suggestion, found = rank(gpu * GB, ram * GB)[0]
    assert first in suggestion.name and found is fit
