"""Lists and fetches files on Hugging Face."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import msgspec
import truststore

from cachepin.engine.model_choice import RemoteFile
from cachepin.errors import CachepinError


class _LargeFile(msgspec.Struct):
    oid: str


class _ListedFile(msgspec.Struct):
    path: str
    size: int = 0
    lfs: _LargeFile | None = None


def list_files(repository: str) -> list[RemoteFile]:
    with _client(repository) as client:
        response = client.get(f"/api/models/{repository}/tree/main?recursive=true").raise_for_status()
        listing = msgspec.json.decode(response.content, type=list[_ListedFile])
    files = []
    for file in listing:
        sha256 = file.lfs.oid if file.lfs else None
        files.append(RemoteFile(repository, file.path, file.size, sha256))
    return files


def fetch_rest(file: RemoteFile, partial: Path, report: Callable[[int], object]) -> None:
    """Adds to `partial` what it lacks of the file. `report` gets the bytes that it holds so far."""
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab") as output, _client(file.repository) as client:
        if output.tell() >= file.size:
            return
        url = f"/{file.repository}/resolve/main/{file.path}"
        with client.stream("GET", url, headers={"range": f"bytes={output.tell()}-"}) as response:
            response.raise_for_status()
            if response.status_code != httpx.codes.PARTIAL_CONTENT:
                output.truncate(0)
                output.seek(0)
            for chunk in response.iter_bytes():
                output.write(chunk)
                report(output.tell())


@contextmanager
def _client(repository: str) -> Iterator[httpx.Client]:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    token = os.environ.get("HF_TOKEN")
    headers = {"authorization": f"Bearer {token}"} if token else {}
    trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with httpx.Client(
            base_url=endpoint, headers=headers, verify=trust, follow_redirects=True, timeout=60
        ) as client:
            yield client
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        message = f"Hugging Face answered {status} for {repository}. Check the name, or set HF_TOKEN."
        raise CachepinError(message) from None
    except (httpx.HTTPError, msgspec.MsgspecError) as error:
        raise CachepinError(f"The download broke off ({error}). Start it again to go on from there.") from None
