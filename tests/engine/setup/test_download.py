"""Downloads, from a mock of Hugging Face."""

import hashlib
import json
import random
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from cachepin.engine.setup.download import download_model
from cachepin.errors import CachepinError
from tests.support.processes import cachepin, cachepin_json, failure
from tests.support.raw_server import RawServer

MB = 2**20
CONTENT = b"GGUF" + random.Random(0).randbytes(3 * MB)
FILES = (
    "README.md",
    "m-Q8_0.gguf",
    "mtp-m-Q4_K_M.gguf",
    "big/m-Q4_K_M-00001-of-00002.gguf",
    "big/m-Q4_K_M-00002-of-00002.gguf",
)
Q8 = "some/model:q8_0"
Q8_PATH = "some/model/m-Q8_0.gguf"
LISTING_PATH = "/api/models/some/model/tree/main"


class Hub(RawServer):
    """Has one repository, in which every file has the same content."""

    def __init__(self):
        super().__init__(self.route)
        self.content = CONTENT
        self.listing = listing(size=len(CONTENT))
        self.cuts_at = None
        """No answer gets beyond this position in the file."""
        self.cuts_only_once = False
        self.honours_ranges = True
        self.redirects_to = None

    @property
    def paths(self):
        return [path_of(request) for request in self.received]

    @property
    def ranges(self):
        """What each request for a file has asked for."""
        return [request.headers.get("range") for request in self.received if "/resolve/" in request.line]

    def route(self, request):
        path = path_of(request)
        if path == LISTING_PATH:
            return request.reply(self.listing)
        if not path.startswith("/some/model/resolve/main/"):
            return request.reply(status=404)
        if self.redirects_to:
            return request.reply(b"", 302, location=self.redirects_to + path)
        self.send_file(request)
        return "close"

    def send_file(self, request):
        size = len(self.content)
        end = self.cuts_at
        if self.cuts_only_once:
            self.cuts_at = None
        if "range" in request.headers and self.honours_ranges:
            start = int(request.headers["range"].removeprefix("bytes=").removesuffix("-"))
            content_range = f"bytes {start}-{size - 1}/{size}"
            request.reply(self.content[start:end], 206, content_length=size - start, content_range=content_range)
        else:
            request.reply(self.content[:end], content_length=size)


def listing(size, paths=FILES):
    large_file = {"oid": hashlib.sha256(CONTENT).hexdigest(), "size": size, "pointerSize": 130}
    files = [{"type": "file", "path": path, "oid": "1", "size": size, "lfs": large_file} for path in paths]
    folder = {"type": "directory", "path": "big", "oid": "2"}
    return json.dumps([folder, *files]).encode()


def path_of(request):
    _method, target, _version = request.line.split()
    return urlsplit(target).path


def ignore_progress(done, total):
    pass


def pause_after_a_megabyte(done, total):
    if done > MB:
        raise CachepinError("Paused.")


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def hub(stack, monkeypatch):
    hub = stack.enter_context(Hub())
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    for name in ("HF_TOKEN", "HF_HOME", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        monkeypatch.delenv(name, raising=False)
    return hub


@pytest.mark.slow
def test_a_broken_download_goes_on_where_it_stopped(home, hub):
    hub.cuts_at = MB
    assert "broke off" in failure("model", "download", Q8)
    hub.cuts_at = None
    cachepin("model", "download", Q8)
    assert hub.ranges[-1] == f"bytes={MB}-"
    assert (home.models / Q8_PATH).read_bytes() == CONTENT
    assert cachepin_json("config", "model") == {"model": str(home.models / Q8_PATH)}


def test_a_single_cut_is_mended_without_the_user(home, hub):
    hub.cuts_at = MB
    hub.cuts_only_once = True
    assert cachepin("model", "download", Q8).stderr == ""
    assert hub.ranges == [None, f"bytes={MB}-"]
    assert (home.models / Q8_PATH).read_bytes() == CONTENT


@pytest.mark.slow
def test_a_paused_download_goes_on_where_it_stopped(home, hub):
    with pytest.raises(CachepinError, match=r"^Paused\.$"):
        download_model(Q8, home.models, pause_after_a_megabyte)
    assert files_in(home.models) == ["some/model/m-Q8_0.partial"]

    reported = []
    path = download_model(Q8, home.models, lambda done, total: reported.append(done))
    assert hub.ranges == [None, f"bytes={MB}-"]
    assert reported[0] > MB
    assert reported[-1] == len(CONTENT)
    assert path.read_bytes() == CONTENT


def test_a_server_without_ranges_sends_the_file_again(home, hub):
    put(home.models / "some/model/m-Q8_0.partial", CONTENT[:MB])
    hub.honours_ranges = False
    assert download_model(Q8, home.models, ignore_progress).read_bytes() == CONTENT


def test_a_model_in_parts_arrives_whole_with_one_measure_of_progress(home, hub):
    reported = []
    path = download_model("some/model", home.models, lambda done, total: reported.append((done, total)))
    parts = ["some/model/m-Q4_K_M-00001-of-00002.gguf", "some/model/m-Q4_K_M-00002-of-00002.gguf"]
    assert files_in(home.models) == parts
    assert path == home.models / parts[0]
    assert reported == sorted(reported)
    assert {total for _, total in reported} == {2 * len(CONTENT)}
    assert reported[-1] == (2 * len(CONTENT), 2 * len(CONTENT))


@pytest.mark.parametrize("present", [Q8_PATH, "some/model/m-Q8_0.partial"])
def test_a_whole_file_is_not_fetched_again(home, hub, present):
    put(home.models / present, CONTENT)
    assert download_model(Q8, home.models, ignore_progress) == home.models / Q8_PATH
    assert hub.paths == [LISTING_PATH]
    assert files_in(home.models) == [Q8_PATH]


def test_a_file_above_50_gb_is_not_refused(home, hub):
    hub.listing = listing(size=63 * 10**9)
    with pytest.raises(CachepinError, match=r"^Paused\.$"):
        download_model(Q8, home.models, pause_after_a_megabyte)


@pytest.mark.parametrize("name", ["some/model/m-Q8_0.gguf", "https://huggingface.co/some/model/blob/main/m-Q8_0.gguf"])
def test_a_file_can_be_named_or_linked(home, hub, name):
    assert download_model(name, home.models, ignore_progress) == home.models / Q8_PATH


GPT_OSS = "eagle3-gpt-oss-20b-BF16 eagle3-gpt-oss-20b-Q8_0 gpt-oss-20b-MXFP4"
GEMMA = """MTP/mtp-gemma-4-26B-A4B-it-Q8_0 gemma-4-26B-A4B-it-Q8_0 gemma-4-26B-A4B-it-UD-IQ4_XS
    gemma-4-26B-A4B-it-UD-Q4_K_M gemma-4-26B-A4B-it-UD-Q4_K_XL mmproj-BF16 mmproj-F16 mtp-gemma-4-26B-A4B-it"""
QWEN = "Qwen3.8-27B-DFlash-Q4_K_M Qwen3.8-27B-MTP-Q4_K_M imatrix_unsloth mtp-Qwen3.8-27B-Q4_0"


@pytest.mark.parametrize(
    ("files", "wanted", "expected"),
    [
        (GPT_OSS, "", ["gpt-oss-20b-MXFP4"]),
        (GEMMA, "", ["gemma-4-26B-A4B-it-UD-Q4_K_M", "mmproj-F16"]),
        (GEMMA, ":Q8_0", ["gemma-4-26B-A4B-it-Q8_0", "mmproj-F16"]),
        (QWEN, ":Q4", ["Qwen3.8-27B-MTP-Q4_K_M"]),
    ],
)
def test_the_main_model_and_its_projector_are_chosen_among_real_names(home, hub, files, wanted, expected):
    hub.listing = listing(len(CONTENT), [f"{name}.gguf" for name in files.split()])
    assert download_model(f"some/model{wanted}", home.models, ignore_progress).stem == expected[0]
    assert files_in(home.models) == [f"some/model/{name}.gguf" for name in expected]


@pytest.mark.slow
def test_wrong_names_and_damage_are_named(home, hub):
    hub.content = CONTENT[::-1]
    causes_by_name = {
        "some/model:Q8": "damaged",
        "some/model:Q1": "m-Q8_0.gguf",
        "some/other": "404",
        "../x": "no Hugging Face name",
    }
    for name, cause in causes_by_name.items():
        assert cause in failure("model", "download", name)
    assert files_in(home.models) == []


@pytest.mark.parametrize("answer", [b"<html>Sign in</html>", b"[{}]", b'{"a": 1}'])
@pytest.mark.slow
def test_an_endpoint_that_is_no_hub_is_named(hub, answer):
    hub.listing = answer
    assert "Check HF_ENDPOINT" in failure("model", "download", Q8)


@pytest.mark.slow
def test_a_busy_hub_is_not_blamed_on_the_name(hub):
    hub.answer = lambda request: request.reply(status=503, retry_after=0)
    assert failure("model", "download", Q8).endswith("answered 503 for some/model. Try again later.")


def test_a_silent_hub_is_given_up_on(home, hub, monkeypatch):
    monkeypatch.setattr("cachepin.engine.setup.hub._LONGEST_SILENCE_SECONDS", 0.05)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between retries
    hub.answer = lambda request: None
    with pytest.raises(CachepinError, match=r"broke off \(.*timed out"):
        download_model(Q8, home.models, ignore_progress)


def test_the_token_goes_to_the_hub_but_not_to_where_it_redirects(home, hub, stack, monkeypatch):
    storage = stack.enter_context(Hub())
    hub.redirects_to = storage.url
    monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    cachepin("model", "download", Q8)
    assert [request.headers["authorization"] for request in hub.received] == ["Bearer hf_dummy", "Bearer hf_dummy"]
    (redirected,) = storage.received
    assert "authorization" not in redirected.headers


def test_nothing_else_is_sent_asked_or_written(hub, stack, monkeypatch):
    saved_login = Path.home() / ".cache/huggingface/token"
    put(saved_login, b"hf_dummy")
    monkeypatch.setenv("AI_AGENT", "claude-code")
    other_hosts = stack.enter_context(RawServer(lambda request: request.reply(status=403)))
    monkeypatch.setenv("ALL_PROXY", other_hosts.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    cachepin("model", "download", Q8)
    assert other_hosts.received == []
    assert hub.paths == [LISTING_PATH, "/some/model/resolve/main/m-Q8_0.gguf"]
    for request in hub.received:
        assert "authorization" not in request.headers
        assert "agent" not in request.headers["user-agent"]
    assert files_in(Path.home()) == [".cache/huggingface/token"]


@pytest.mark.slow
def test_the_tray_and_the_service_start_without_the_library():
    modules = "cachepin.desktop.dashboard.model.page, cachepin.cli.model, cachepin.service.server"
    program = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "cachepin.engine.setup.download" in imported
    assert "huggingface_hub" not in imported
