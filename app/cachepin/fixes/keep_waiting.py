"""A local server may say nothing for many minutes while it reads a long prompt. `proxy.keep_alive` bridges that."""

from cachepin.fixes.fix import Fix

FIX = Fix(
    name="keep_waiting",
    title="Wait for a slow local server",
    help="Keeps Claude Code from giving up while a server on your own network reads a long prompt.",
    default=True,
    keeps_alive=True,
)
