"""Tries a build of the engine, in a process of its own, since a bad one may crash it."""

import json

from cachepin.engine.llama import library
from cachepin.engine.llama.devices import find_gpus


def print_gpus() -> None:
    library.start()
    print(json.dumps([gpu.name for gpu in find_gpus()]))
