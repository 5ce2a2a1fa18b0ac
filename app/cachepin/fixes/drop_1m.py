from cachepin.fixes.fix import Fix


def drop_1m(header: str) -> str:
    return ",".join(token for token in header.split(",") if not token.strip().startswith("context-1m-")).strip()


FIX = Fix(
    name="drop_1m",
    title="Drop the 1M beta",
    help="Removes the context-1m beta, for servers and accounts that refuse it.",
    default=False,
    edit_betas=drop_1m,
)
