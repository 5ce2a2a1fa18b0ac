"""cachepin keeps Claude Code's prompt cache working.

What it offers is its command line and routes (docs/commands.md). Every module here is internal.
"""

__version__ = "0.3.0"
