"""What the name of a GGUF file says about it."""

import re
from pathlib import PurePosixPath

PART_NUMBER = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_HELPER = re.compile(r"(^|/)mtp[-_./]|(^|[-_./])(eagle3?|dflash|dspark|draft|vocab)[-_./]|imatrix[\w.]*\.gguf$")
"""A main model may have MTP in the middle of its name, if it holds its own prediction head."""
_PROJECTOR_PRECISIONS = ("-f16", "-bf16", "-q8_0")
"""The best first. Every back end runs F16."""


def is_a_projector(path: str) -> bool:
    return "mmproj" in PurePosixPath(path).name.lower() and path.endswith(".gguf")


def is_a_main_model(path: str) -> bool:
    return path.endswith(".gguf") and not is_a_projector(path) and not _HELPER.search(path.lower())


def best_projector(paths: list[str]) -> str | None:
    projectors = sorted(filter(is_a_projector, paths))
    for precision in _PROJECTOR_PRECISIONS:
        for path in projectors:
            if precision in path.lower():
                return path
    return next(iter(projectors), None)
