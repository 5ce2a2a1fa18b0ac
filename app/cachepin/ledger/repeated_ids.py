"""Some gateways give every reply the same id."""


def id_of_a_repeat(message_id: str, written: float) -> str:
    """What a transcript's call is stored under, where another call already has its id."""
    return f"{message_id}@{written:.3f}"
