"""The list of sessions, and the live chart of one."""
