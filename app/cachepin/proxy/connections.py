"""Connections to upstreams, through the company's proxy and with its CA where the client would use them."""

import ssl
import urllib.request
from collections.abc import Mapping

import httpx
import truststore

from cachepin.messages.upstream import Upstream, is_loopback

CONNECT_SECONDS = 15.0
# A server may think for an hour, and the client has watchdogs of its own.
TIMEOUTS = httpx.Timeout(None, connect=CONNECT_SECONDS).as_dict()
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=30)


class Connections:
    """Bare transports: a client would add headers of its own, and remember cookies."""

    def __init__(self, environment: Mapping[str, str], engine: httpx.AsyncBaseTransport) -> None:
        self._engine = engine
        self._environment = environment
        self._transports: dict[str, httpx.AsyncHTTPTransport] = {}

    def to(self, upstream: Upstream) -> httpx.AsyncBaseTransport:
        if upstream.kind == "engine":
            return self._engine
        if upstream.url not in self._transports:
            context, url = self._tls_context(), self._proxy_url(upstream)
            proxy = httpx.Proxy(url, ssl_context=context if url.startswith("https:") else None) if url else None
            self._transports[upstream.url] = httpx.AsyncHTTPTransport(verify=context, proxy=proxy, limits=_LIMITS)
        return self._transports[upstream.url]

    def _variable(self, name: str) -> str:
        return self._environment.get(name) or self._environment.get(name.upper(), "")

    def _proxy_url(self, upstream: Upstream) -> str | None:
        exempt = ",".join(self._variable("no_proxy").replace(",", " ").replace("*.", ".").split())
        if is_loopback(upstream.host) or urllib.request.proxy_bypass_environment(upstream.address, {"no": exempt}):  # type: ignore[attr-defined]
            return None
        # Like the client, prefer the variable of the upstream's scheme, and fall back on the others.
        names = (f"{upstream.url.partition(':')[0]}_proxy", "https_proxy", "http_proxy", "all_proxy")
        url = next(filter(None, map(self._variable, names)), None)
        return f"http://{url}" if url and "://" not in url else url

    def _tls_context(self) -> ssl.SSLContext:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"):
            if path := self._environment.get(name):
                try:
                    context.load_verify_locations(path)
                except FileNotFoundError:
                    continue  # the client goes on without it too
                except OSError as error:
                    raise OSError(f"the file that {name} names holds no usable certificate ({error})") from None
        if certificate := self._environment.get("CLAUDE_CODE_CLIENT_CERT"):
            context.load_cert_chain(
                certificate,
                self._environment.get("CLAUDE_CODE_CLIENT_KEY"),
                self._environment.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", ""),
            )
        return context

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
