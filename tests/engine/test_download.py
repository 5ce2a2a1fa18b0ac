import hashlib
import json

import pytest

from tests.support.processes import cachepin, cachepin_json, failure
from tests.support.raw_server import RawServer

CONTENT = b"GGUF" + bytes(range(256)) * 400
FILES = (
    "README.md",
    "m-Q8_0.gguf",
    "mmproj-Q4_K_M.gguf",
    "big/m-Q4_K_M-00001-of-00002.gguf",
    "big/m-Q4_K_M-00002-of-00002.gguf",
)


@pytest.fixture
def hub(stack, monkeypatch):
    def answer(request):
        if "/api/models/some/model/" in request.line:
            about = {"size": len(CONTENT), "lfs": {"oid": hashlib.sha256(CONTENT).hexdigest()}}
            return request.reply(json.dumps([{"path": path, **about} for path in FILES]).encode())
        if "/some/model/resolve/" not in request.line:
            return request.reply(status=404)
        rest = server.content[int(request.headers["range"][6:-1]) :]
        request.reply(rest[: server.breaks_at], 206, content_length=len(rest))
        return "close"

    server = stack.enter_context(RawServer(answer))
    server.content, server.breaks_at = CONTENT, None
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    return server


def test_a_broken_download_goes_on_where_it_stopped(home, hub):
    hub.breaks_at = 60_000
    assert "broke off" in failure("model", "download", "some/model:q8_0")
    cachepin("model", "download", "some/model:q8_0")
    assert hub.received[-1].headers["range"] == "bytes=60000-"
    path = home.models / "some/model/m-Q8_0.gguf"
    assert path.read_bytes() == CONTENT and cachepin_json("config", "model") == {"model": str(path)}


def test_a_model_in_parts_arrives_whole(home, hub):
    cachepin("model", "download", "some/model")
    assert sorted(path.name for path in home.models.rglob("*.gguf")) == [name[4:] for name in FILES[3:]]


def test_wrong_names_and_damage_are_named(home, hub):
    hub.content = CONTENT[::-1]
    cases = {
        "some/model:Q8": "damaged",
        "some/model:Q1": "m-Q8_0.gguf",
        "some/other": "404",
        "../x": "no Hugging Face name",
    }
    for name, cause in cases.items():
        assert cause in failure("model", "download", name)
    assert not list(home.models.rglob("*.*"))
