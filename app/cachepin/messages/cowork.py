"""Where the desktop app keeps its Cowork sessions. Each has a config folder of its own."""

SESSIONS_FOLDER = "local-agent-mode-sessions"
PROJECTS = ("*/*/*/.claude/projects", "*/*/*/*/.claude/projects")
"""Within that folder: an account, an organisation and a session, and for some a further `agent`."""
STORE_PACKAGE = "Claude_pzs8sxrjxfjjc"
"""The app, as the Microsoft Store installs it."""
