"""The running daemon.

`server` runs a `Service`, which gives the relay its routes and passes finished calls to the
`Recorder`. The `Follower` imports transcripts. `control_routes` answers the tray and the commands.
"""
