"""Redirects, as the client would have followed them without us.

It would take a relative `Location` to mean our own address, and drop its token for the server's.
"""

import httpx

from cachepin.messages.api_error import ApiError
from cachepin.proxy.headers import without
from cachepin.servers.route import Credentials

MOST_REDIRECTS = 20
"""As in the client's own fetch."""
_KEEPING_THE_BODY = (307, 308)


def _target(request: httpx.Request, response: httpx.Response) -> httpx.URL | None:
    if not response.has_redirect_location:
        return None
    try:
        return request.url.join(response.headers["location"])
    except (httpx.InvalidURL, ValueError):
        raise ApiError(502, f"{request.url.host} redirects to something that is no URL.") from None


def next_request(request: httpx.Request, response: httpx.Response, credentials: Credentials) -> httpx.Request | None:
    """For a redirect within the server. One to another server is the client's to follow, or not."""
    target = _target(request, response)
    if target is None:
        return None
    if (target.scheme, target.netloc) != (request.url.scheme, request.url.netloc):
        if credentials is not Credentials.ALL:
            raise ApiError(502, f"{request.url.host} redirects to {target.host}, which must not get your key.")
        if not httpx.URL(response.headers["location"]).scheme:
            response.headers["location"] = str(target)
        return None
    turns_into_a_get = request.method == "POST" or (response.status_code == 303 and request.method != "HEAD")
    if turns_into_a_get and response.status_code not in _KEEPING_THE_BODY:
        headers = without(request.headers.raw, b"content-length", b"content-type", b"content-encoding")
        return httpx.Request("GET", target, headers=headers, stream=httpx.ByteStream(b""))
    return httpx.Request(request.method, target, headers=request.headers.raw, stream=request.stream)
