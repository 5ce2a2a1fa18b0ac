class CachepinError(Exception):
    """A failure that the user can act on. Its message says what happened and what to do next."""
