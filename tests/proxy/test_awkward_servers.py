"""Servers that redirect, hang up, loop or answer with a bomb."""

import zlib

import brotli
import psutil
import pytest
import zstandard

from cachepin.fixes.rewriter import Rewriter, Switches
from cachepin.proxy.capture import Arrival, Capture
from cachepin.proxy.observer import Observer
from cachepin.servers.server import Server
from tests.support.bodies import body, encode
from tests.support.processes import cachepin_json
from tests.support.raw_server import RawServer, event, message
from tests.support.tap import Tap

TOKEN = {"authorization": "Bearer token"}


def redirecting(location, status=307):
    def answer(request):
        if "/moved" in request.line:
            request.reply(encode(message()))
        else:
            request.reply(b"", status, location=location)

    return answer


@pytest.mark.parametrize("status", [307, 308, 302])
@pytest.mark.parametrize("location", ["/moved", "../moved", "{url}/moved"])
@pytest.mark.slow
def test_a_redirect_within_the_server_works_as_without_us(proxy, upstream, location, status):
    upstream.answer = redirecting(location.format(url=upstream.url), status)
    assert proxy.post("/v1/messages", json=body(), headers=TOKEN).status_code == 200
    first, second = upstream.received
    assert second.headers["authorization"] == "Bearer token"
    assert (second.line.split()[0], second.body) == (("GET", b"") if status == 302 else ("POST", first.body))


@pytest.mark.parametrize("scheme", ["http:", ""])
def test_a_redirect_to_another_server_is_left_to_the_client(proxy, upstream, stack, scheme):
    other = stack.enter_context(RawServer())
    upstream.answer = redirecting(other.url.replace("http:", scheme) + "/moved")
    reply = proxy.post("/v1/messages", json=body(), headers=TOKEN)
    assert (reply.status_code, reply.headers["location"]) == (307, f"{other.url}/moved") and not other.received


def test_endless_redirects_end(proxy, upstream):
    upstream.answer = redirecting("/again")
    assert "redirects more than" in proxy.post("/v1/messages", json=body()).text


def test_all_proxy_is_ignored_as_the_client_ignores_it(serve, upstream, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:9")
    on_this_machine = upstream.url.replace("127.0.0.1", "0.0.0.0")  # which is not exempt as loopback is
    assert serve(on_this_machine).post("/v1/messages", json=body()).is_success


def test_a_second_proxy_that_points_back_gets_a_508(serve, host):
    tap = Tap(None)
    proxy = serve(host(tap))
    tap.url = proxy.url
    assert proxy.post("/v1/messages", json=body()).status_code == 508 and len(tap.calls) == 2


@pytest.mark.parametrize(("hangs_up_on", "statuses", "sent"), [({2}, [200, 200], 3), ({1}, [502, 200], 2)])
def test_only_a_connection_that_was_reused_is_tried_again(proxy, upstream, hangs_up_on, statuses, sent):
    upstream.answer = lambda request: "close" if len(upstream.received) in hangs_up_on else request.reply()
    assert [proxy.post("/v1/messages", json=body()).status_code for _ in range(2)] == statuses
    assert len(upstream.received) == sent


def bomb(encoding):
    """A sound first event, and then a gigabyte of spaces."""
    pieces = [event("message_start", message=message()), *[b" " * 2**24] * 64]
    if encoding == "br":
        packer = brotli.Compressor(quality=2, lgwin=24)
        return b"".join(map(packer.process, pieces)) + packer.finish()
    packer = zstandard.ZstdCompressor().compressobj() if encoding == "zstd" else zlib.compressobj(1, wbits=31)
    return b"".join(map(packer.compress, pieces)) + packer.flush()


@pytest.mark.parametrize("encoding", ["br", "zstd", "gzip"])
@pytest.mark.slow
def test_a_reply_that_inflates_to_a_gigabyte_is_relayed_and_counted_in_bounded_memory(proxy, upstream, encoding):
    packed = bomb(encoding)
    upstream.answer = lambda request: request.reply(packed, content_encoding=encoding)
    with proxy.stream("POST", "/v1/messages", json=body()) as reply:
        assert b"".join(reply.iter_raw()) == packed
    assert cachepin_json("report")["totals"]["cache_read_tokens"] == 900
    assert peak_megabytes(proxy.process.pid) < 400


def peak_megabytes(pid):
    with open(f"{psutil.PROCFS_PATH}/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


@pytest.mark.parametrize("start", [b"", event("message_start", message=message())])
@pytest.mark.slow
def test_a_200_that_ends_in_an_error_is_a_failed_call(proxy, upstream, start):
    upstream.answer = lambda request: request.reply(start + event("error", error={"type": "overloaded_error"}))
    assert b"overloaded_error" in proxy.post("/v1/messages", json=body()).content
    totals = cachepin_json("report")["totals"]
    assert (totals["requests"], totals["failed_requests"], totals["cost_usd"]) == (0, 1, 0)


@pytest.mark.parametrize("encoding", ["", "gzip"])
def test_the_first_token_is_the_first_content_whatever_comes_before_it(encoding):
    start = event("message_start", message=message())
    content = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "Hi"})
    packer = zlib.compressobj(wbits=31)
    request = encode(body())
    server = Server("http://127.0.0.1:9")
    rewrite = Rewriter().rewrite(request, {}, server, Switches(frozenset()), counting=False)
    capture = Capture(server, {}, request, rewrite, 0, 200, reply_headers=[(b"content-encoding", encoding.encode())])
    for seconds, chunk in ((1, start), (60, event("ping")), (75, content), (80, event("message_stop"))):
        capture.reply += packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) if encoding else chunk
        capture.arrivals.append(Arrival(len(capture.reply), seconds))
    assert Observer(print).observe(capture).first_token == 75
