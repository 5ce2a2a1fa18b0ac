"""The server that Claude Code talks to, as a value, with no I/O.

A `Server` is the one place that says whether Claude answers, whether a body may be rewritten, and
how calls are billed. `Figures` are what its usage has been seen to mean, for one model. A
`Route` is a server as Claude Code is sent to it through us, and decides where each launch and its
credentials may go. `addresses` compares URLs and hosts.
"""
