"""A worker that fails tells the user why, and never with words from a prompt."""

import stat
from pathlib import Path

import pytest

from cachepin.engine.host.error_log import LARGEST_FILE
from tests.support.bodies import body, session, user
from tests.support.needs import model_file, posix_only
from tests.support.processes import cachepin, failure, wait_until

pytestmark = pytest.mark.engine
MARKER = "zebracorn"
# People paste errors into prompts, so looking like an error must not get a line into the log.
PROMPT = f"""{MARKER}
Traceback (most recent call last):
  File "/home/{MARKER}.py", line 3, in {MARKER}
{MARKER}Error: {MARKER}
/src/{MARKER}.cpp:12: GGML_ASSERT({MARKER}) failed
llama_decode: {MARKER}"""


@pytest.fixture(autouse=True)
def faulty_worker(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"), prepend=":")


@pytest.fixture
def log(home):
    return home.engine_cache.parent / "engine.log"


def state(service):
    return service.control.status().engine


def files_with_marker(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if MARKER.encode() in path.read_bytes()]


def failed_load(model):
    return failure("serve", "--port", "0", "--model", model)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("python_error", "(exit code 1). Its last error was: ValueError at sitecustomize.py:"),
        ("system_error", "OSError (No space left on device) at sitecustomize.py:"),
        ("panic", "PanicException at sitecustomize.py:"),
        ("failed_assertion", ": GGML_ASSERT(seq_id_dst >= 0"),
        ("abort_with_message", "llama.cpp aborted at ggml-cuda.cu:119."),
        ("gpu_out_of_memory", "it ran out of memory. Its last error was: llama.cpp aborted at ggml-cuda.cu:119."),
        ("segmentation_fault", "(Segmentation fault"),
        ("flood", "(killed, perhaps for lack of memory)."),
    ],
)
@posix_only
def test_a_crash_is_explained_without_the_prompt(engine, log, tmp_path, capfd, fault, cause):
    service = engine("tiny-llama")
    first_pid = state(service).pid
    answer = service.post("/v1/messages", json=body(user(f"{fault} {PROMPT}")), headers=session())
    assert answer.status_code == 500
    wait_until(lambda: state(service).pid not in (None, first_pid))

    for told in (answer.json()["error"]["message"], state(service).problem, cachepin("model").stdout, log.read_text()):
        assert cause in told
        assert MARKER not in told
    assert service.post("/v1/messages", json=body(user(PROMPT)), headers=session()).is_success

    service.process.terminate()  # so that the ledger and the disk cache are written too
    service.process.wait()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert files_with_marker(tmp_path) == []
    assert MARKER not in capfd.readouterr().err


def test_the_log_shows_the_way_to_a_python_error(engine, log):
    service = engine("tiny-llama")
    service.post("/v1/messages", json=body(user("python_error")))
    frames = [line for line in log.read_text().splitlines() if line.startswith("  at ")]
    assert any("scheduler.py" in frame and frame.endswith("in step") for frame in frames)
    assert frames[-1].endswith("in python_error")


def test_the_notice_of_a_crash_ends_when_the_model_is_unloaded(engine):
    service = engine("tiny-llama")
    service.post("/v1/messages", json=body(user("python_error")))
    assert "It was restarted." in cachepin("model", "load").stdout
    cachepin("model", "unload")
    assert "crashed" not in cachepin("model", "load").stdout


def test_refusals_that_quote_a_request_reach_only_the_client(engine, log, tmp_path):
    service = engine("tiny-llama")
    unknown_type = {"format": {"schema": {"type": MARKER}}}
    for request in (body(output_config=unknown_type), body({"role": MARKER, "content": "hi"})):
        answer = service.post("/v1/messages", json=request, headers=session())
        assert answer.status_code == 400
        assert MARKER in answer.text

    service.process.terminate()
    service.process.wait()
    assert files_with_marker(tmp_path) == []
    assert not log.exists()


@pytest.mark.parametrize("fault", ["python_error", "abort_with_message"])
def test_a_crash_while_loading_is_told_in_its_own_words(log, monkeypatch, fault):
    monkeypatch.setenv("LOADING_FAULT", fault)
    assert "libcuda.so.1 is missing" in failed_load(model_file("tiny-llama"))
    assert "libcuda.so.1 is missing" in log.read_text()


def test_a_refused_model_leaves_what_llama_cpp_said(log):
    Path("alien.gguf").write_bytes(model_file("tiny-llama").read_bytes().replace(b"llama", b"alien"))
    told = failed_load("alien.gguf")
    assert "error loading model: unknown model architecture: 'alien'" in log.read_text()
    assert told.removeprefix("cachepin: ") in log.read_text()


def test_the_log_keeps_its_newest_lines_within_its_bound(home, log, monkeypatch):
    home.create()
    earlier_line = "an earlier error\n"
    log.write_text("the oldest error\n" + earlier_line * (LARGEST_FILE // len(earlier_line) - 1))
    monkeypatch.setenv("LOADING_FAULT", "flood")
    told = failed_load(model_file("tiny-llama"))

    assert len(told) < 1000
    assert log.stat().st_size <= LARGEST_FILE
    assert log.read_text().startswith(earlier_line)
    assert "killed" in log.read_text().strip().splitlines()[-1]
