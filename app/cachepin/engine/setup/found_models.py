"""The models that other programs already keep on this machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from cachepin.engine.setup.model_file import all_parts
from cachepin.engine.setup.model_names import PART_NUMBER, is_a_main_model
from cachepin.errors import BAD_JSON

_OLLAMAS_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMAS_PROJECTOR = "application/vnd.ollama.image.projector"


@dataclass(frozen=True)
class FoundModel:
    name: str
    path: str
    size_bytes: int
    kept_by: str


class _Layer(msgspec.Struct, rename="camel"):
    media_type: str
    digest: str


class _Manifest(msgspec.Struct):
    layers: list[_Layer]


class _LmStudioSettings(msgspec.Struct, rename="camel"):
    downloads_folder: str = ""


def find_models(own_folder: Path) -> list[FoundModel]:
    found = list(_in_folder(own_folder, "cachepin"))
    for folder in _ollamas_folders():
        found += _of_ollama(folder)
    for folder in _lm_studios_folders():
        found += _in_folder(folder, "LM Studio")
    found += _in_folder(_llama_cpps_folder(), "llama.cpp")
    found += _in_folder(_hugging_faces_folder(), "Hugging Face")

    by_file: dict[Path, FoundModel] = {}
    for model in found:
        by_file.setdefault(Path(model.path).resolve(), model)
    return list(by_file.values())


def ollamas_projector(weights: Path) -> Path | None:
    folder = weights.parent.parent
    for _, files in _manifests(folder):
        if files.get(_OLLAMAS_WEIGHTS) == weights:
            return files.get(_OLLAMAS_PROJECTOR)
    return None


def _in_folder(folder: Path, kept_by: str) -> Iterator[FoundModel]:
    for path in sorted(folder.rglob("*.gguf")):
        parts = all_parts(path)
        if is_a_main_model(path.name) and parts[:1] == [path]:
            with suppress(OSError):  # a link to a download that has not finished
                size = sum(part.stat().st_size for part in parts)
                yield FoundModel(PART_NUMBER.sub("", path.name).removesuffix(".gguf"), str(path), size, kept_by)


def _of_ollama(folder: Path) -> Iterator[FoundModel]:
    for manifest, files in _manifests(folder):
        weights = files.get(_OLLAMAS_WEIGHTS)  # a model in Ollama's cloud has none
        if weights and weights.is_file():
            yield FoundModel(f"{manifest.parent.name}:{manifest.name}", str(weights), weights.stat().st_size, "Ollama")


def _manifests(folder: Path) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Each with its files, by their kind."""
    for path in sorted(folder.glob("manifests/*/*/*/*")):
        with suppress(OSError, *BAD_JSON):
            layers = msgspec.json.decode(path.read_bytes(), type=_Manifest).layers
            yield path, {layer.media_type: folder / "blobs" / layer.digest.replace(":", "-") for layer in layers}


def _chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else None


def _ollamas_folders() -> list[Path]:
    chosen = _chosen("OLLAMA_MODELS")
    if chosen:
        return [chosen]
    of_the_system = [Path("/usr/share/ollama/.ollama/models"), Path("/var/lib/ollama")]
    return [Path.home() / ".ollama" / "models", *(path for path in of_the_system if os.access(path, os.R_OK))]


def _lm_studios_folders() -> list[Path]:
    home = Path.home() / ".lmstudio"
    folders = [home / "models", Path.home() / ".cache" / "lm-studio" / "models"]
    with suppress(OSError, *BAD_JSON):
        chosen = msgspec.json.decode((home / "settings.json").read_bytes(), type=_LmStudioSettings).downloads_folder
        if chosen:
            folders.append(Path(chosen))
    return folders


def _llama_cpps_folder() -> Path:
    return _chosen("LLAMA_CACHE") or platformdirs.user_cache_path("llama.cpp", appauthor=False, opinion=False)


def _hugging_faces_folder() -> Path:
    home = _chosen("HF_HOME") or (_chosen("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"
    return _chosen("HF_HUB_CACHE") or home / "hub"
