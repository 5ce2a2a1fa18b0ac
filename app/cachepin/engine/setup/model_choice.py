"""Reads a model's name on Hugging Face, and picks the files that it means."""

import re
from dataclasses import dataclass

from cachepin.engine.setup.model_names import PART_NUMBER, best_projector, is_a_main_model
from cachepin.errors import CachepinError

_DEFAULT_QUANTISATIONS = ("Q4_K_M", "Q4_K", "MXFP4", "Q4", "Q5_K_M", "Q8_0")
"""The first is the usual balance of size and quality."""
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
        """The model's file, or all of its parts in order, and then any vision projector."""
        models = _group_by_model(files)
        projector = best_projector([file.path for file in files])
        return models[self._choose_among(list(models))] + [file for file in files if file.path == projector]

    def _choose_among(self, models: list[str]) -> str:
        if self.wanted is None and len(models) == 1:
            return models[0]
        for wanted in [PART_NUMBER.sub("", self.wanted)] if self.wanted else _DEFAULT_QUANTISATIONS:
            matching = [model for model in models if wanted.lower() in model.lower()]
            if matching:  # Q4_K also matches Q4_K_M and Q4_K_XL, so the shortest name is the closest
                return min(matching, key=len)
        raise CachepinError(f"{self.repository} has no such model. It has: {', '.join(models) or 'none'}.")


def _group_by_model(files: list[RemoteFile]) -> dict[str, list[RemoteFile]]:
    models: dict[str, list[RemoteFile]] = {}
    for file in sorted(files, key=lambda file: file.path):
        if is_a_main_model(file.path):
            models.setdefault(PART_NUMBER.sub("", file.path), []).append(file)
    return models
