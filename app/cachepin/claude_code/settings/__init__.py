"""Claude Code's settings. `combined` reads every `file` as the client does."""
