"""Lists and fetches files on Hugging Face, with huggingface_hub.

Its `hf_hub_download` deletes an unfinished file, so that a pause would lose it all. We therefore keep
the unfinished file ourselves, and fill it with `http_get`, the function that `hf_hub_download` uses.
"""

import logging
import os
from collections.abc import Callable
from functools import cache, partial
from json import JSONDecodeError
from pathlib import Path
from typing import Any, Literal, Self

from huggingface_hub import HfApi, RepoFile, constants, hf_hub_url, set_client_factory
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, httpx  # type: ignore[attr-defined]

from cachepin.engine.setup.model_choice import RemoteFile
from cachepin.errors import CachepinError

_CHUNK_BYTES = 2**18
"""Progress and pauses happen between chunks. The library's own 10 MB take too long on a slow line."""
_LONGEST_SILENCE_SECONDS = 20
"""After that, the library tries again. By itself, it would wait for a listing for ever."""
_FAILURES = (httpx.HTTPError, OSError, ValueError)


@cache
def _configure_library() -> None:
    # Otherwise it looks for coding agents on this machine, and names them in each request.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it would print a warning for each retry
    set_client_factory(_make_client)


def _make_client() -> httpx.Client:
    def limit_waiting(request: httpx.Request) -> None:
        request.extensions["timeout"] = httpx.Timeout(_LONGEST_SILENCE_SECONDS).as_dict()

    return httpx.Client(follow_redirects=True, event_hooks={"request": [limit_waiting]})


def list_files(repository: str) -> list[RemoteFile]:
    _configure_library()
    api = HfApi(endpoint=_endpoint(), token=_token())
    try:
        entries = list(api.list_repo_tree(repository, recursive=True))
    except (JSONDecodeError, KeyError, TypeError):
        raise CachepinError("The server does not answer as Hugging Face does. Check HF_ENDPOINT.") from None
    except _FAILURES as error:
        raise _explain(error, repository) from None

    files = []
    for entry in entries:
        if isinstance(entry, RepoFile):
            sha256 = entry.lfs.sha256 if entry.lfs else None
            files.append(RemoteFile(repository, entry.path, entry.size, sha256))
    return files


def fetch_rest(file: RemoteFile, unfinished: Path, report: Callable[[int], object]) -> None:
    """Adds what `unfinished` still lacks of the file. `report` gets the number of bytes that have arrived so far."""
    _configure_library()
    url = hf_hub_url(file.repository, file.path, endpoint=_endpoint())
    headers = build_hf_headers(token=_token())
    progress_bar: Any = partial(_ProgressBar, report)
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    with unfinished.open("ab") as output:
        present = output.tell()
        if present >= file.size:
            return
        try:
            # It is not told the size, because it would then refuse a file above 50 GB.
            http_get(url, output, resume_size=present, headers=headers, tqdm_class=progress_bar)
        except _FAILURES as error:
            raise _explain(error, file.repository) from None


class _ProgressBar:
    """Takes the place of tqdm's, which is how huggingface_hub reports progress."""

    def __init__(self, report: Callable[[int], object], initial: int, **appearance: object) -> None:
        self._report = report
        self._done = initial

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def update(self, arrived: int) -> None:
        self._done += arrived
        self._report(self._done)


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


def _token() -> str | Literal[False]:
    """False keeps the library from sending a login that it finds on this machine, which the user has not offered us."""
    return os.environ.get("HF_TOKEN") or False


def _explain(error: Exception, repository: str) -> CachepinError:
    if isinstance(error, HfHubHTTPError):
        response = error.response
        is_temporary = response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS
        advice = "Try again later." if is_temporary else "Check the name, or set HF_TOKEN."
        return CachepinError(f"Hugging Face answered {response.status_code} for {repository}. {advice}")
    cause, _, _ = str(error).partition("\n")
    return CachepinError(f"The download broke off ({cause}). Start it again to go on from there.")
