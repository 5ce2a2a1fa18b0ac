"""The models whose names are public, since genai-prices lists them."""


def listed_name(model: str) -> str | None:
    """The list's own name for it. That drops what a fine-tune or an account has added."""
    from genai_prices.data_snapshot import get_snapshot

    models = [listed for provider in get_snapshot().providers for listed in provider.models]
    wanted = model.lower()
    if any(listed.id.lower() == wanted for listed in models):
        return model
    return next((listed.id for listed in models if listed.is_match(wanted)), None)
