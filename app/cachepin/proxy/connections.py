"""Connections to servers, through the company's proxy and with its CA where the client would use them."""

import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
import truststore

from cachepin.servers.addresses import is_loopback
from cachepin.servers.server import Server

CONNECT_SECONDS = 15.0
# A server may think for an hour, and the client has watchdogs of its own.
_TIMEOUTS = httpx.Timeout(None, connect=CONNECT_SECONDS).as_dict()
_POOLED = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=30)
_SINGLE_USE = httpx.Limits(max_connections=None, max_keepalive_connections=0)
_CONNECTION_LOST = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)


@dataclass(frozen=True)
class Network:
    """How one client reaches the outside. Like the client, it ignores ALL_PROXY."""

    https_proxy: str = field(default="", repr=False)
    http_proxy: str = field(default="", repr=False)
    no_proxy: str = ""
    extra_certificates: str = ""
    root_certificates: str = ""
    client_certificate: str = ""
    client_key: str = ""
    client_key_passphrase: str = field(default="", repr=False)

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Network":
        return cls(
            https_proxy=environment.get("https_proxy") or environment.get("HTTPS_PROXY", ""),
            http_proxy=environment.get("http_proxy") or environment.get("HTTP_PROXY", ""),
            no_proxy=environment.get("no_proxy") or environment.get("NO_PROXY", ""),
            extra_certificates=environment.get("NODE_EXTRA_CA_CERTS", ""),
            root_certificates=environment.get("SSL_CERT_FILE", ""),
            client_certificate=environment.get("CLAUDE_CODE_CLIENT_CERT", ""),
            client_key=environment.get("CLAUDE_CODE_CLIENT_KEY", ""),
            client_key_passphrase=environment.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", ""),
        )

    def proxy_for(self, server: Server) -> str | None:
        exempt = ",".join(self.no_proxy.replace(",", " ").replace("*.", ".").split())
        is_exempt = urllib.request.proxy_bypass_environment(server.address, {"no": exempt})  # type: ignore[attr-defined]
        if is_exempt or is_loopback(server.host):
            return None
        url = self.https_proxy or self.http_proxy
        if server.url.startswith("http:"):
            url = self.http_proxy or url
        if not url:
            return None
        return url if "://" in url else f"http://{url}"

    def tls_context(self) -> ssl.SSLContext:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        _trust(context, "NODE_EXTRA_CA_CERTS", self.extra_certificates)
        _trust(context, "SSL_CERT_FILE", self.root_certificates)
        if self.client_certificate:
            context.load_cert_chain(self.client_certificate, self.client_key or None, self.client_key_passphrase)
        return context


def _trust(context: ssl.SSLContext, variable: str, path: str) -> None:
    if not path:
        return
    try:
        context.load_verify_locations(path)
    except FileNotFoundError:
        return  # the client goes on without it too
    except OSError as error:
        raise OSError(f"the file that {variable} names holds no usable certificate ({error})") from None


class Connections:
    """Bare transports: a client would add headers of its own, and remember cookies."""

    def __init__(self, local_model: httpx.AsyncBaseTransport) -> None:
        self._local_model = local_model
        self._transports: dict[tuple[str, Network, bool], httpx.AsyncHTTPTransport] = {}

    async def send(self, request: httpx.Request, server: Server, network: Network) -> httpx.Response:
        """A server may close an idle connection just as we reuse it. Then, and only then, we try once more."""
        if server.is_local_model:
            return await self._local_model.handle_async_request(request)
        has_connected = False

        async def trace(step: str, _: dict[str, Any]) -> None:
            nonlocal has_connected
            has_connected = has_connected or "connect_tcp" in step

        request.extensions = {"timeout": _TIMEOUTS, "trace": trace}
        try:
            return await self._transport(server, network, pooled=True).handle_async_request(request)
        except _CONNECTION_LOST:
            if has_connected:
                raise
        return await self._transport(server, network, pooled=False).handle_async_request(request)

    def _transport(self, server: Server, network: Network, *, pooled: bool) -> httpx.AsyncHTTPTransport:
        key = (server.url, network, pooled)
        if key not in self._transports:
            context = network.tls_context()
            proxy = None
            proxy_url = network.proxy_for(server)
            if proxy_url:
                proxy = httpx.Proxy(proxy_url, ssl_context=context if proxy_url.startswith("https:") else None)
            limits = _POOLED if pooled else _SINGLE_USE
            self._transports[key] = httpx.AsyncHTTPTransport(verify=context, proxy=proxy, limits=limits)
        return self._transports[key]

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
