"""Claude Code's own set-up, and our changes to it.

`Settings` is what its files say at every level. `make_plan` turns that into a `Plan` of `Change`s.
`changes` applies and undoes them through the undo record, editing only our keys with `json_edit`.
The `hook` starts the service when the client needs it.
"""
