"""Where Claude Code's requests go: by its settings (`current`), and for one request of a launch (`destinations`)."""
