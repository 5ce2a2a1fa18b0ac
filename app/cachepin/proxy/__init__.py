"""The relay.

`LoopbackOnly` keeps strangers out. `Relay` passes each request through the fixes to its upstream,
over `Connections`, and streams the reply back. It hands a `Capture` to the service when the call
ends, and `Observer` turns that into an `Exchange`, off the request's path.
"""
