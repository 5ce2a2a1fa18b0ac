"""Downloads a GGUF from Hugging Face, when the user asks for one."""

import hashlib
import os
import re
import ssl
from collections.abc import Callable
from pathlib import Path

import httpx
import msgspec
import truststore

from cachepin.errors import CachepinError

SUGGESTIONS = {
    "ggml-org/gpt-oss-20b-GGUF": "For about 16 GB. Quick, with few active weights, and trained for tool use.",
    "unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF:Q4_K_M": "For about 24 GB. Made for coding agents, with a long window.",
    "unsloth/GLM-4.7-Flash-GGUF:Q4_K_M": "For about 24 GB. Thinks between tool calls.",
    "unsloth/Qwen3.5-4B-GGUF:Q4_K_M": "For about 8 GB. Little memory per token; for small tasks.",
}
_NAME = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:(?:/(?:blob|resolve)/main)?[/:](.+))?")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
Progress = Callable[[int, int], object]
"""Takes the bytes done and in all. It may raise, to stop; the next download goes on from there."""


class _Large(msgspec.Struct):
    oid: str


class _File(msgspec.Struct):
    path: str
    size: int = 0
    lfs: _Large | None = None


def download_model(name: str, folder: Path, progress: Progress) -> Path:
    """`name` is owner/repository, perhaps with /file.gguf or :quantisation."""
    if not (match := _NAME.fullmatch(name.strip())):
        raise CachepinError(f"{name!r} is no Hugging Face name such as owner/repository:Q4_K_M.")
    repository, endpoint = match[1], os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    token = {"authorization": f"Bearer {os.environ['HF_TOKEN']}"} if os.environ.get("HF_TOKEN") else {}
    trusted = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with httpx.Client(base_url=endpoint, headers=token, verify=trusted, follow_redirects=True, timeout=60) as hub:
            listing = hub.get(f"/api/models/{repository}/tree/main?recursive=true").raise_for_status()
            files = _chosen(msgspec.json.decode(listing.content, type=list[_File]), match[2], repository)
            targets = [folder / repository / Path(file.path.replace("\\", "/")).name for file in files]
            for index, (file, target) in enumerate(zip(files, targets, strict=True)):
                sizes = (sum(one.size for one in files[:index]), sum(one.size for one in files))
                _fetch(hub, f"/{repository}/resolve/main/{file.path}", file, target, progress, *sizes)
            return targets[0]
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        raise CachepinError(
            f"Hugging Face answered {status} for {repository}. Check the name, or set HF_TOKEN."
        ) from None
    except (httpx.HTTPError, msgspec.MsgspecError) as error:
        raise CachepinError(f"The download broke off ({error}). Start it again to go on from there.") from None


def _chosen(files: list[_File], wanted: str | None, repository: str) -> list[_File]:
    models: dict[str, list[_File]] = {}
    for file in sorted(files, key=lambda file: file.path):
        if file.path.endswith(".gguf") and "mmproj" not in file.path:
            models.setdefault(_PART.sub("", file.path), []).append(file)
    pattern = _PART.sub("", wanted or ("" if len(models) == 1 else "Q4_K_M")).lower()
    if fitting := [name for name in models if pattern in name.lower()]:
        return models[min(fitting, key=len)]
    raise CachepinError(f"{repository} has no such GGUF. It has: {', '.join(models) or 'none'}.")


def _fetch(hub: httpx.Client, url: str, file: _File, target: Path, progress: Progress, before: int, total: int) -> None:
    if target.exists() and target.stat().st_size == file.size:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with (partial := target.with_suffix(".partial")).open("a+b") as output:
        if output.tell() < file.size:
            with hub.stream("GET", url, headers={"range": f"bytes={output.tell()}-"}) as response:
                if response.raise_for_status().status_code != 206:
                    output.seek(output.truncate(0))
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    progress(before + output.tell(), total)
        whole = output.tell() == file.size
        output.seek(0)
        sound = whole and (file.lfs is None or hashlib.file_digest(output, "sha256").hexdigest() == file.lfs.oid)
    if not sound:
        partial.unlink()
        raise CachepinError(f"{target.name} arrived damaged, and was dropped. Start the download again.")
    partial.replace(target)
