import gzip
import json
import socket
import threading
import zlib
from contextlib import closing
from http.client import HTTPConnection

import brotli
import httpx
import pytest
import zstandard

from cachepin.config.paths import claude_folder
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.server import Simulator
from tests.support.bodies import PINNED, STAMP, assistant, body, encode, filler, session, system, user
from tests.support.processes import cachepin, cachepin_json, failure, free_port, wait_until
from tests.support.raw_server import STREAM_HEAD, USAGE, event, message

STREAM = event("message_start", message=message()) + event("message_delta", usage=USAGE) + event("message_stop")


def totals():
    return cachepin_json("report")["totals"]


def test_every_method_path_and_header_passes(serve, upstream):
    proxy = serve(upstream.url + "/base/")
    upstream.answer = lambda request: request.reply(b"", 418, x_novel="1", retry_after="3", set_cookie="a=b")
    for method in ("GET", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS"):
        headers = {"x-api-key": "k", "anthropic-novel": "1", "connection": "x-hop", "x-hop": "1"}
        reply = proxy.send(httpx.Request(method, f"{proxy.url}/a%2Fb/c?x=1&x=%20", headers=headers))
        assert upstream.received[-1].line == f"{method} /base/a%2Fb/c?x=1&x=%20 HTTP/1.1"
        assert upstream.received[-1].headers.keys() - {"content-length"} == {"host", "x-api-key", "anthropic-novel"}
        assert reply.status_code == 418
        assert dict(reply.headers) == {"content-length": "0", "x-novel": "1", "retry-after": "3", "set-cookie": "a=b"}
    assert totals()["requests"] == 0


def test_each_chunk_arrives_before_the_next_is_sent(proxy, upstream):
    seen = threading.Semaphore(0)

    def answer(request):
        request.connection.sendall(STREAM_HEAD)
        for piece in (STREAM[:50], STREAM[50:]):
            request.chunk(piece)
            assert seen.acquire(timeout=30)
        request.chunk(b"")

    upstream.answer, pieces = answer, []
    with proxy.stream("POST", "/v1/messages?beta=true", json=body()) as reply:
        for piece in reply.iter_raw():
            pieces.append(piece)
            seen.release()
    assert pieces == [STREAM[:50], STREAM[50:]]
    assert (totals()["cache_read_tokens"], totals()["hit_ratio"]) == (900, 0.9)


def test_compressed_replies_pass_and_are_counted(proxy, upstream):
    for name, pack in {"gzip": gzip, "deflate": zlib, "br": brotli, "zstd": zstandard}.items():
        packed = pack.compress(STREAM)
        upstream.answer = lambda request, packed=packed, name=name: request.reply(packed, content_encoding=name)
        with proxy.stream("POST", "/v1/messages", json=body()) as reply:
            assert (b"".join(reply.iter_raw()), reply.headers["content-encoding"]) == (packed, name)
    # All four replies have one id, and are four calls all the same.
    assert (totals()["requests"], totals()["cache_read_tokens"]) == (4, 3600)


def test_a_gzip_400_keeps_its_status_and_wording(proxy, upstream):
    upstream.answer = lambda request: request.reply(gzip.compress(b"prompt is too long"), 400, content_encoding="gzip")
    reply = proxy.post("/v1/messages", json=body())
    assert (reply.status_code, reply.text) == (400, "prompt is too long")
    assert (totals()["requests"], totals()["failed_requests"]) == (0, 1)


def test_a_reply_without_cache_fields_is_not_reported(proxy, upstream):
    upstream.answer = lambda request: request.reply(encode(message({"input_tokens": 9, "output_tokens": 1})))
    proxy.post("/v1/messages", json=body())
    found = totals()
    assert (found["cache_read_tokens"], found["hit_ratio"], found["unreported_requests"]) == (None, None, 1)
    assert "not reported" in cachepin("report").stdout


def test_only_the_stamp_changes_in_a_large_body_with_signed_thinking_and_safeguards(proxy, upstream):
    thought = {"type": "thinking", "thinking": "é\u2028", "signature": "a+/=="}
    request = body(user("cch=00000 " + "x" * 1_300_000), assistant(thought), system=STAMP, safeguards={"n": 1.50})
    raw = json.dumps(request, indent=3).encode().replace(b"1.5", b"1.50")
    upstream.answer = lambda request: request.reply(encode(message(safeguard_results=[1])))
    reply = proxy.post("/v1/messages", content=raw, headers={"anthropic-beta": "dangerous-tool-use-1"})
    assert upstream.received[0].body == raw.replace(STAMP.encode(), PINNED.encode())
    assert upstream.received[0].headers["anthropic-beta"] == "dangerous-tool-use-1"
    assert reply.content == encode(message(safeguard_results=[1]))


def test_token_counting_is_fixed_but_is_no_call(proxy, upstream):
    proxy.post("/v1/messages/count_tokens", json=body(user("a"), system("b")))
    assert len(json.loads(upstream.received[0].body)["messages"]) == 1
    assert totals()["requests"] == 0


@pytest.mark.parametrize("has_begun", [False, True], ids=["before the reply", "in mid-stream"])
def test_the_upstream_is_cancelled_when_the_client_leaves(proxy, upstream, has_begun):
    closed = threading.Event()

    def answer(request):
        if has_begun:
            request.connection.sendall(STREAM_HEAD)
            request.chunk(event("message_start", message=message()))
        if request.connection.recv(1) == b"":
            closed.set()

    upstream.answer = answer
    with closing(HTTPConnection("127.0.0.1", proxy.base_url.port, timeout=30)) as client:
        client.request("POST", "/v1/messages", encode(body()), {"content-type": "application/json"})
        wait_until(lambda: upstream.received)
        if has_begun:
            assert client.getresponse().readline() == b"event: message_start\n"
        assert not closed.is_set()
    assert closed.wait(30)
    wait_until(lambda: proxy.control.status().streams == 0)


@pytest.mark.slow
def test_hold_retries_once_with_the_clients_own_header_and_holds_that(serve, upstream):
    proxy = serve(upstream.url, "--betas", "hold")
    upstream.answer = lambda request: request.reply(encode(message()), 400 if len(upstream.received) == 2 else 200)
    for betas in ("a", "b", "c"):
        assert proxy.post("/v1/messages", json=body(), headers=session() | {"anthropic-beta": betas}).status_code == 200
    assert [request.headers["anthropic-beta"] for request in upstream.received] == ["a", "a", "b", "b"]
    assert totals()["requests"] == 3


def test_changed_betas_and_unpinned_stamp_fields_are_reported(proxy):
    for betas in ("a,b", "a,c"):
        request = body(system=f"{STAMP} trace={betas[-1]}; cc_prev_req={betas[-1]};")
        proxy.post("/v1/messages", json=request, headers=session() | {"anthropic-beta": betas})
    notices = " ".join(proxy.control.catch_up([claude_folder()]).notices)
    assert "+c -b" in notices and "varies in trace, which" in notices


@pytest.mark.parametrize("state", ["off", "on"])
@pytest.mark.slow
def test_reuse_where_each_turn_ends_with_a_system_message_that_the_server_moves(serve, host, state):
    simulator = Simulator(PrefixCache(hoist_system=True))
    proxy = serve(host(simulator), "--upstream-kind", "compatible")
    cachepin("config", "system_in_place", state)
    turns = [user(filler("task", 9000))]
    for turn in range(6):
        proxy.post("/v1/messages", json=body(*turns, system=filler("rules", 2000)))
        turns += [assistant("ok"), user("more"), system(f"reminder {turn}")]
    usage = simulator.calls[-1].usage
    assert (usage["cache_read_input_tokens"] / sum(usage.values()) > 0.95) == (state == "on")


def api_error(reply, status):
    assert (reply.status_code, reply.json()["type"]) == (status, "error")
    return reply.json()["error"]["message"]


def test_an_unreachable_upstream_is_named(serve):
    proxy = serve(f"http://127.0.0.1:{(port := free_port())}")
    assert f"127.0.0.1:{port}" in api_error(proxy.post("/v1/messages", json=body()), 502)
    assert "could not reach" in cachepin("status").stdout


@pytest.mark.slow
def test_an_upstream_that_stalls_while_connecting(serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # it never answers the TLS handshake
        proxy = serve(f"https://127.0.0.1:{silent.getsockname()[1]}")
        assert "no connection within" in api_error(proxy.post("/v1/messages", json=body()), 504)
    assert "no connection within" in proxy.control.status().faults[0]


@pytest.mark.slow
def test_a_body_above_64_mb_is_refused(proxy, upstream):
    assert "64 MB" in api_error(proxy.post("/v1/messages", content=b" " * (64 * 2**20 + 1)), 413)
    assert not upstream.received


def test_an_upstream_that_is_the_proxy_itself(serve):
    proxy = serve(f"http://localhost:{(port := free_port())}", "--port", port)
    assert "cachepin itself" in api_error(proxy.post("/v1/messages", json=body()), 508)


def test_a_busy_port(upstream):
    assert "is in use" in failure("serve", "--port", upstream.server_address[1], "--upstream", upstream.url)


def test_web_pages_and_other_hosts_are_refused(proxy, upstream):
    for headers in ({"host": "example.test"}, {"host": "127.0.0.1.example.test:80"}, {"origin": "http://localhost"}):
        for path in ("/v1/models", "/_cachepin/health"):
            assert "refused" in api_error(proxy.get(path, headers=headers), 403)
    assert not upstream.received
    assert all(proxy.get("/", headers={"host": name}).is_success for name in ("localhost:1", "[::1]:1", "[::1]"))


def test_control_routes_need_the_token_from_an_owner_only_file(proxy, home):
    assert proxy.get("/_cachepin/health").json()["pid"] == proxy.process.pid
    assert "token" in api_error(proxy.post("/_cachepin/stop", headers={"authorization": "Bearer wrong"}), 401)
    assert home.service_address.stat().st_mode & 0o077 == 0


def test_an_unknown_route_reaches_no_server(proxy, upstream):
    api_error(proxy.post("/_cachepin/to/0123456789ab/v1/messages", json=body()), 404)
    assert not upstream.received
