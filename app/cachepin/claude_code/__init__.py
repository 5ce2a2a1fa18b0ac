"""Claude Code's own set-up, and our changes to it.

`Settings` is what its files say at every level, and `Routing` where that sends its requests. The
`rules` add `Change`s to a `Plan`. `changes` writes them, editing only our keys with `json_edit`, and
`undo` takes them back. The `hook` starts the service when the client needs it, and a `Launch` is
what one running client was started with.
"""
