"""The engine's prebuilt wheels, on the index that the maintainer of llama-cpp-python keeps."""

import hashlib
import html
import os
import re
import ssl
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import httpx
import truststore
from packaging.tags import sys_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from cachepin.engine.setup.install import VERSION, GpuKind
from cachepin.errors import CachepinError

CPU = "cpu"
_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_CUDA_VERSIONS = ((13, 2), (13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))
_LONGEST_SILENCE_SECONDS = 30
_MB = 2**20


def builds_for(gpu: GpuKind | None) -> list[str]:
    """The index's names for them, the best first. Vulkan needs only the driver, where the others need a toolkit."""
    match gpu:
        case GpuKind.CUDA:
            return [*_cuda_builds(), "vulkan"]
        case GpuKind.ROCM:
            return ["hip-radeon" if sys.platform == "win32" else "rocm72", "vulkan"]
        case GpuKind.METAL:
            return ["metal"]
        case GpuKind.VULKAN:
            return ["vulkan"]
    return []


def _cuda_builds() -> list[str]:
    """For each major version, the newest that the driver can run."""
    try:
        report = subprocess.run(["nvidia-smi"], capture_output=True, check=False).stdout
    except OSError:
        return []
    found = re.search(rb"CUDA[ \w]* Version: *(\d+)\.(\d+)", report)
    if found is None:
        return []
    driver = (int(found[1]), int(found[2]))
    by_major: dict[int, str] = {}
    for major, minor in _CUDA_VERSIONS:
        if (major, minor) <= driver:
            by_major.setdefault(major, f"cu{major}{minor}")
    return list(by_major.values())


def fetch_wheel(build: str, folder: Path, tell: Callable[[str], object]) -> None:
    """Unpacks it into `folder`."""
    index = os.environ.get("CACHEPIN_ENGINE_INDEX") or _INDEX
    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with (
            httpx.Client(follow_redirects=True, verify=tls, timeout=_LONGEST_SILENCE_SECONDS) as client,
            tempfile.TemporaryFile(dir=folder.parent) as wheel,
        ):
            page = client.get(f"{index.rstrip('/')}/{build}/llama-cpp-python/").raise_for_status()
            _download(client, _link_for_this_machine(page), wheel, tell)
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)
    except httpx.HTTPStatusError as error:
        raise CachepinError(f"{error.request.url.host} answered {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CachepinError(f"the download failed ({error})") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError) as error:
        raise CachepinError(f"it could not be unpacked ({error})") from None


def _link_for_this_machine(page: httpx.Response) -> httpx.URL:
    supported = set(sys_tags())
    for link in re.findall(r'href="([^"]+)"', page.text):
        url = page.url.join(html.unescape(link))
        with suppress(InvalidWheelFilename):
            _, version, _, tags = parse_wheel_filename(url.path.rpartition("/")[2])
            if version.public == VERSION and tags & supported:
                return url
    raise CachepinError("there is none for this system")


def _download(client: httpx.Client, url: httpx.URL, wheel: IO[bytes], tell: Callable[[str], object]) -> None:
    digest = hashlib.sha256()
    with client.stream("GET", url) as response:
        for chunk in response.raise_for_status().iter_bytes(16 * _MB):
            wheel.write(chunk)
            digest.update(chunk)
            tell(f"Downloaded {wheel.tell() / _MB:,.0f} MB…")
    if url.fragment.startswith("sha256=") and url.fragment != f"sha256={digest.hexdigest()}":
        raise CachepinError("it arrived damaged")
