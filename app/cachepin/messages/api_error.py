"""Errors in the shape that the Messages API gives them."""

import json

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def status_of(error_type: object) -> int:
    """What the API would have answered, had the error come before the stream began."""
    return next((status for status, name in _TYPES.items() if name == error_type), 500)


class ApiError(Exception):
    def __init__(self, status: int, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.retry = retry

    @property
    def body(self) -> bytes:
        error = {"type": _TYPES.get(self.status, "api_error"), "message": str(self)}
        return json.dumps({"type": "error", "error": error, "request_id": None}).encode()

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": "application/json", "x-should-retry": str(self.retry).lower()}
