"""Claude Code's own set-up, and our changes to it.

`settings` reads it, `routing` tells where each launch's requests go, and `changes` proposes, applies and undoes
the click. Users' settings name `hook.py` by its path, so that file never moves.
"""
