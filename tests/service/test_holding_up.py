import json
import socket
import sqlite3
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest

from cachepin.claude_code import hook
from cachepin.config.paths import claude_folder
from cachepin.control import launch
from cachepin.control.client import ServiceClient
from cachepin.fixes import rewriter
from cachepin.fixes.fix import Fix
from cachepin.simulator.server import Simulator
from tests.support import transcripts
from tests.support.bodies import COMPATIBLE, STAMP, body, encode, session, user
from tests.support.client import claude, long_task, write_settings
from tests.support.needs import linux_only
from tests.support.processes import CACHEPIN, cachepin, cachepin_json, failure, running, wait_until
from tests.support.raw_server import STREAM_HEAD, RawServer, event, message

START = event("message_start", message=message())


@pytest.fixture
def upstream(stack):
    return stack.enter_context(RawServer())


def requests_counted():
    return cachepin_json("report")["totals"]["requests"]


def faults(proxy):
    return " ".join(proxy.control.status().faults)


def slow_stream(upstream):
    """The upstream sends one event, and the rest when the returned event is set."""
    go_on = threading.Event()

    def answer(request):
        request.connection.sendall(STREAM_HEAD)
        request.chunk(START)
        go_on.wait(60)
        request.chunk(event("message_stop"))
        request.chunk(b"")

    upstream.answer = answer
    return go_on


def routed_to(upstream):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": upstream.url}})
    cachepin("fix", "--upstream-kind", "compatible")
    cachepin("stop")
    return json.loads(path.read_text())["env"]["ANTHROPIC_BASE_URL"] + "/v1/messages"


def start_tray(home, stack):
    tray = stack.enter_context(running(CACHEPIN))
    return tray, wait_until(lambda: ServiceClient.find(home))


def test_a_stream_outlives_the_tray(home, stack, upstream):
    url, go_on = routed_to(upstream), slow_stream(upstream)
    tray, _ = start_tray(home, stack)
    with httpx.stream("POST", url, json=body(), trust_env=False) as response:
        chunks = response.iter_raw()
        assert next(chunks) == START
        tray.kill()
        tray.wait()
        go_on.set()
        assert b"".join(chunks) == event("message_stop")


@pytest.mark.slow
def test_the_tray_brings_a_killed_service_back_with_its_ledger(home, stack, upstream):
    url, (_, first) = routed_to(upstream), start_tray(home, stack)
    for _ in range(20):
        httpx.post(url, json=body(), trust_env=False)
    wait_until(lambda: requests_counted() == 20)
    psutil.Process(first.address.pid).kill()
    wait_until(lambda: (found := ServiceClient.find(home)) and found.address.pid != first.address.pid)
    assert httpx.post(url, json=body(), trust_env=False).is_success and requests_counted() == 21


def test_an_older_service_is_replaced_once_its_streams_have_ended(home, serve, upstream, monkeypatch):
    proxy, go_on = serve(upstream.url), slow_stream(upstream)
    monkeypatch.setattr(hook, "__version__", "999")
    with proxy.stream("POST", "/v1/messages", json=body()) as response:
        assert launch.ensure_service(home).address.pid == proxy.process.pid
        go_on.set()
        assert response.read().endswith(event("message_stop"))
    proxy.process.wait(30)
    wait_until(lambda: ServiceClient.find(home))
    assert httpx.post(f"{proxy.url}/v1/messages", json=body(), trust_env=False).is_success


@pytest.mark.parametrize("trouble", ["full", "locked"])
@linux_only
@pytest.mark.slow
def test_requests_pass_an_unwritable_ledger_and_are_counted_later(home, serve, upstream, trouble):
    proxy = serve(upstream.url)
    assert requests_counted() == 0
    with closing(sqlite3.connect(home.ledger, isolation_level=None)) as other:
        limit = psutil.Process(proxy.process.pid).rlimit
        other.execute("BEGIN EXCLUSIVE") if trouble == "locked" else limit(psutil.RLIMIT_FSIZE, (0, -1))
        assert all(proxy.post("/v1/messages", json=body()).is_success for _ in range(3))
        wait_until(lambda: "Requests still go through" in faults(proxy))
        limit(psutil.RLIMIT_FSIZE, (-1, -1))
    wait_until(lambda: not faults(proxy))
    assert requests_counted() == 3


@pytest.mark.parametrize("part", ["header", "sums"])
@pytest.mark.slow
def test_a_corrupt_ledger_is_set_aside_and_history_is_read_again(home, serve, upstream, part):
    transcripts.write(transcripts.reply())
    assert requests_counted() == 1
    with closing(sqlite3.connect(home.ledger)) as db:
        (page,) = db.execute("SELECT rootpage - 1 FROM sqlite_master WHERE name = 'sums'").fetchone()
    with home.ledger.open("r+b") as file:
        file.seek(0 if part == "header" else page * 4096)
        file.write(b"rubbish!" * 100)
    if part == "sums":  # which only a reader meets
        assert "damaged" in failure("report")
    proxy = serve(upstream.url)
    assert proxy.post("/v1/messages", json=body()).is_success
    wait_until(lambda: "kept as" in faults(proxy))
    (aside,) = home.root.glob("ledger-damaged-*.sqlite")
    assert b"rubbish!" in aside.read_bytes() and requests_counted() == 2


@pytest.mark.slow
def test_a_ledger_from_a_newer_release_is_left_untouched(home, serve, upstream):
    home.create()
    with closing(sqlite3.connect(home.ledger)) as db:
        db.executescript("CREATE TABLE future (x); PRAGMA user_version = 99")
    before = home.ledger.read_bytes()
    assert "newer cachepin" in failure("report")
    proxy = serve(upstream.url)
    assert proxy.post("/v1/messages", json=body()).is_success
    wait_until(lambda: "newer cachepin" in faults(proxy))
    assert cachepin_json("status")["running"] and home.ledger.read_bytes() == before


@pytest.mark.parametrize("ending", ["reset", "truncated"])
def test_a_reply_that_is_cut_reaches_the_client_as_cut(serve, upstream, ending):
    received = threading.Event()

    def answer(request):
        request.connection.sendall(STREAM_HEAD)
        request.chunk(START)
        received.wait(30)
        if ending == "reset":
            request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return "close"

    upstream.answer, proxy = answer, serve(upstream.url)
    with proxy.stream("POST", "/v1/messages", json=body()) as response, pytest.raises(httpx.RemoteProtocolError):
        for chunk in response.iter_raw():
            assert chunk == START
            received.set()
    assert "broke off" in faults(proxy) and cachepin_json("report")["totals"]["cache_read_tokens"] == 900


@pytest.mark.slow
def test_malformed_events_pass_and_the_sound_ones_count(serve, upstream):
    odd = b'data: {"type":"message_delta",\n\n\xff\xfe\n\n' + event("message_delta", usage={"output_tokens": "many"})
    upstream.answer = lambda request: request.reply(START + odd, content_type="text/event-stream")
    assert serve(upstream.url).post("/v1/messages", json=body()).content == START + odd
    assert cachepin_json("report")["totals"]["output_tokens"] == 5


@pytest.mark.slow
def test_a_stalled_stream_holds_up_no_other(serve, upstream):
    proxy, answer, go_on = serve(upstream.url), upstream.answer, slow_stream(upstream)
    with proxy.stream("POST", "/v1/messages", json=body()), ThreadPoolExecutor(8) as pool:
        upstream.answer = answer
        assert all(pool.map(lambda _: proxy.post("/v1/messages", json=body()).is_success, range(50)))
    go_on.set()
    assert requests_counted() == 51


@pytest.mark.slow
def test_strange_bodies_pass_as_they_came_and_are_counted(serve, upstream):
    proxy = serve(upstream.url, "--upstream-kind", "compatible", "--betas", "hold")
    deep = encode(body(user("DEEP"))).replace(b'"DEEP"', b"[" * 10_000 + b"]" * 10_000)
    odd = encode(body(7, None, {"content": {"a": 1}}, tools={"x": 1}, system=5, thinking=[]))
    for content in (b"", b"\xff not JSON", deep, odd, encode(body(user("x" * 32 * 2**20)))):
        assert proxy.post("/v1/messages", content=content, headers=session()).is_success
        assert upstream.received[-1].body == content
    assert requests_counted() == 5 and "went through unfixed" in faults(proxy)


def test_a_fix_that_raises_lets_the_request_through(monkeypatch):
    broken = Fix("broken", "", "", True, edit_body=lambda request: {}["my prompt"])
    monkeypatch.setattr(rewriter, "FIXES", (*rewriter.FIXES, broken))
    raw, switches = encode(body(system=STAMP)), rewriter.Switches(frozenset(("pin_stamp", "broken")))
    done = rewriter.Rewriter().rewrite(raw, {}, COMPATIBLE, switches, counting=False)
    assert done.body == raw and "KeyError" in done.fault and "my prompt" not in done.fault


@pytest.mark.client
def test_our_files_hold_neither_the_key_nor_any_prompt_text(home, host):
    key, simulator = "sk-ant-kept-in-settings", Simulator(script=long_task)
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator), "ANTHROPIC_API_KEY": key}})
    cachepin("fix", "--upstream-kind", "compatible")
    claude("2.1.358", "Do the aubergine task.")
    for command in ("report", "misses", "status", "advise", "statusline"):
        cachepin(command)
    first = simulator.calls[0]
    assert first.headers["x-api-key"] == key and b"aubergine" in first.raw and requests_counted() > 20
    texts = [block["text"] for block in first.body["system"][1:]] + [
        tool["description"] for tool in first.body["tools"]
    ]
    secrets = [key, "aubergine", "SUBTASK", "All done", *(words.strip()[:24] for words in texts)]
    ours = b"".join(path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret.encode() in ours] == []
    assert key in (claude_folder() / "settings.json.cachepin-backup").read_text()


@linux_only
def test_more_streams_than_the_soft_limit_on_open_files_are_all_answered(home, stack, upstream):
    import resource

    def lower_the_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    all_there = threading.Barrier(50)
    upstream.answer = lambda request: all_there.wait(30) is None or request.reply()
    stack.enter_context(
        running([*CACHEPIN, "serve", "--port", "0", "--upstream", upstream.url], preexec_fn=lower_the_limit)
    )
    url = f"http://127.0.0.1:{wait_until(lambda: ServiceClient.find(home)).address.port}/v1/messages"
    with httpx.Client(trust_env=False, timeout=60) as client, ThreadPoolExecutor(50) as pool:
        assert set(pool.map(lambda _: client.post(url, json=body()).status_code, range(50))) == {200}
