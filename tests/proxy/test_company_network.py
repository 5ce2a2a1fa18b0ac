import ssl

import pytest
import trustme

from tests.support.bodies import body
from tests.support.client import write_settings
from tests.support.raw_server import RawServer


@pytest.fixture
def private_ca(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "gateway.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem"), context


@pytest.mark.parametrize("where", ["nowhere", "shell", "settings", "system roots"])
@pytest.mark.slow
def test_a_private_ca(serve, stack, private_ca, monkeypatch, tmp_path, where):
    path, context = private_ca
    if where == "shell":
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", path)
    elif where == "settings":
        write_settings({"env": {"NODE_EXTRA_CA_CERTS": path}})
    elif where == "system roots":  # they stay trusted beside another extra CA
        trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "other.pem"))
        monkeypatch.setenv("SSL_CERT_FILE", path)
    reply = serve(stack.enter_context(RawServer(tls=context)).url).post("/v1/messages", json=body())
    assert reply.status_code == (502 if where == "nowhere" else 200)
    assert ("NODE_EXTRA_CA_CERTS" in reply.text) == (where == "nowhere")


def test_a_company_proxy_gets_plain_requests_with_their_full_url(serve, upstream, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", upstream.url.replace("//", "//name:word@"))
    assert serve("http://gateway.test/api").post("/v1/messages?beta=true", json=body()).is_success
    assert upstream.received[0].line == "POST http://gateway.test/api/v1/messages?beta=true HTTP/1.1"
    assert upstream.received[0].headers["proxy-authorization"].startswith("Basic ")


def test_tls_is_tunnelled_through_a_company_proxy(serve, upstream, private_ca, monkeypatch):
    path, context = private_ca
    inside = []

    def tunnel(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with context.wrap_socket(request.connection.dup(), server_side=True) as secure:
            inside.append(secure.recv(65536))
            secure.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
        return "close"

    upstream.answer = tunnel
    write_settings({"env": {"HTTPS_PROXY": upstream.url, "NODE_EXTRA_CA_CERTS": path}})
    assert serve("https://gateway.test").get("/v1/models").text == "ok"
    assert upstream.received[0].line == "CONNECT gateway.test:443 HTTP/1.1"
    assert inside[0].startswith(b"GET /v1/models HTTP/1.1")


def test_loopback_is_exempt_from_the_proxy(serve, upstream, stack, monkeypatch):
    company = stack.enter_context(RawServer())
    monkeypatch.setenv("HTTP_PROXY", company.url)
    assert serve(upstream.url).get("/v1/models").is_success
    assert upstream.received and not company.received
