"""Reads a model's name on Hugging Face, and picks the files that it means."""

import re
from dataclasses import dataclass

from cachepin.errors import CachepinError

_DEFAULT_QUANTISATION = "Q4_K_M"
"""The usual balance of size and quality."""
_NAME = re.compile(
    r"""
    (?:https://huggingface\.co/)?
    (?P<repository> \w[\w.-]* / \w[\w.-]* )
    (?:
        (?:/blob/main|/resolve/main)?  # as in a link to the file
        [/:] (?P<wanted> .+ )
    )?
    """,
    re.VERBOSE,
)
_PART_NUMBER = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True)
class RemoteFile:
    repository: str
    path: str
    size: int
    sha256: str | None
    """Hugging Face gives none for a small file that is kept in Git itself."""

    @property
    def name(self) -> str:
        """Without any folder, so that a server cannot choose where the file is saved."""
        _, _, name = self.path.replace("\\", "/").rpartition("/")
        return name


@dataclass(frozen=True)
class ModelChoice:
    repository: str
    wanted: str | None
    """A file's name, or a part of it such as a quantisation."""

    @classmethod
    def parse(cls, name: str) -> "ModelChoice":
        match = _NAME.fullmatch(name.strip())
        if not match:
            raise CachepinError(f"{name!r} is no Hugging Face name such as owner/repository:Q4_K_M.")
        return cls(match["repository"], match["wanted"])

    def pick(self, files: list[RemoteFile]) -> list[RemoteFile]:
        """The model's file, or all of its parts in order."""
        models = _group_by_model(files)
        if self.wanted is None and len(models) == 1:
            matching = list(models)
        else:
            wanted = _PART_NUMBER.sub("", self.wanted or _DEFAULT_QUANTISATION).lower()
            matching = [model for model in models if wanted in model.lower()]
        if not matching:
            available = ", ".join(models) or "none"
            raise CachepinError(f"{self.repository} has no such GGUF. It has: {available}.")
        # Q4_K also matches Q4_K_M and Q4_K_XL, so the shortest name is the closest.
        return models[min(matching, key=len)]


def _group_by_model(files: list[RemoteFile]) -> dict[str, list[RemoteFile]]:
    models: dict[str, list[RemoteFile]] = {}
    for file in sorted(files, key=lambda file: file.path):
        is_image_encoder = "mmproj" in file.path
        if file.path.endswith(".gguf") and not is_image_encoder:
            model = _PART_NUMBER.sub("", file.path)
            models.setdefault(model, []).append(file)
    return models
