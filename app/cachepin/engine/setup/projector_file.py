"""Finds the vision projector that belongs to a model."""

import re
from pathlib import Path

from cachepin.engine.setup.found_models import ollamas_projector
from cachepin.engine.setup.model_names import PART_NUMBER, best_projector, is_a_main_model, is_a_projector

_NO_PART_OF_THE_NAME = re.compile(r"mmproj|model|(?<![a-z0-9])(ud|b?f\d\d|mxfp4|i?q\d)(?![a-z0-9]).*|\.gguf|[-_.]")


def find_projector(model: Path, option: str) -> Path | None:
    if option == "off":
        return None
    if option != "auto":
        return Path(option).expanduser()
    if model.name.startswith("sha256-"):
        return ollamas_projector(model)
    found = _beside(model, model.parent)
    if found is None and PART_NUMBER.search(model.name):  # such a model often has a folder of its own
        return _beside(model, model.parent.parent)
    return found


def _beside(model: Path, folder: Path) -> Path | None:
    """Another model's projector may load without an error, so a shared folder takes a matching name."""
    names = [path.name for path in folder.glob("*.gguf")]
    own = _bare(model.name)
    is_alone = all(_bare(name) == own for name in names if is_a_main_model(name))
    fitting = [name for name in names if is_a_projector(name) and _bare(name) in ((own, "") if is_alone else (own,))]
    best = best_projector(fitting)
    return folder / best if best else None


def _bare(name: str) -> str:
    """Without quantisation or punctuation."""
    return _NO_PART_OF_THE_NAME.sub("", PART_NUMBER.sub("", name).lower())
