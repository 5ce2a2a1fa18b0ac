"""How freely the model chooses its tokens."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cachepin.engine.request import Request


class Sampling(NamedTuple):
    """The defaults are common ones, for a model that recommends none."""

    temperature: float = 0.7
    top_k: float = 40
    top_p: float = 0.95
    min_p: float = 0
    repeat_penalty: float = 1


_NAMES_IN_A_GGUF = {"temperature": "temp", "repeat_penalty": "penalty_repeat"}


def choose_sampling(options: Mapping[str, float], request: Request, metadata: Mapping[str, str]) -> Sampling:
    """Each setting is the user's option, or else the request's, or else the one that the model recommends."""
    recommended = {}
    for name in Sampling._fields:
        with suppress(KeyError, ValueError):
            recommended[name] = float(metadata[f"general.sampling.{_NAMES_IN_A_GGUF.get(name, name)}"])
    requested = {"temperature": request.temperature, "top_k": request.top_k, "top_p": request.top_p}
    given = {name: value for name, value in requested.items() if value is not None}
    return Sampling(**{**recommended, **given, **options})
