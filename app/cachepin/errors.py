import msgspec

BAD_JSON = (ValueError, RecursionError, msgspec.DecodeError)
"""All that decoding can raise. Before msgspec 0.21, its own error is no ValueError."""


class CachepinError(Exception):
    """A failure that the user can act on. Its message says what happened and what to do next."""


class NewerFormatError(CachepinError):
    """A later release wrote the file, and this one leaves it alone."""
