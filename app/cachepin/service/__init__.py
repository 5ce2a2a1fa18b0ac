"""The process that hosts the proxy, and the means to start it and talk to it.

`server` runs a `Service`, which gives the relay its routes and passes finished calls to the
`Recorder`. `control` serves the `Status` to `ServiceClient`. `launch` starts the process, and a
`Supervisor` keeps it running for the tray.
"""
