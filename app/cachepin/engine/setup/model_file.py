"""What can be told from a GGUF file without loading it."""

import glob
import re
from pathlib import Path

import xxhash

from cachepin.errors import CachepinError

_MAGIC = b"GGUF"
_SAMPLES = 64
_SAMPLE_BYTES = 2**16
_PART_NUMBER = re.compile(r"-\d{5}(?=-of-\d{5})")


def fingerprint(path: Path) -> str:
    """Changes when the file does. Hashing all of it would take as long as loading it, so samples stand in."""
    digest = xxhash.xxh3_128()
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise CachepinError(f"{path} is not a GGUF file.")
            stat = path.stat()
            for sample in range(_SAMPLES):
                file.seek(stat.st_size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise CachepinError(f"The model {path} cannot be read: {error.strerror}.") from None
    return f"{digest.hexdigest()} {stat.st_size} {stat.st_mtime_ns}"


def all_parts(path: Path) -> list[Path]:
    """A large model comes in several files, with names such as model-00001-of-00003.gguf."""
    pattern = _PART_NUMBER.sub("-*", glob.escape(path.name))
    return sorted(path.parent.glob(pattern))
