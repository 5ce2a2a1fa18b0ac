"""The relay.

`LoopbackOnly` keeps strangers out. `Relay` asks the service for each request's `Delivery`, passes
it through the fixes and over `Connections`, and streams the reply back. It hands a `Capture` to the
service when the call ends, and `Observer` turns that into an `Exchange`, off the request's path.
"""
