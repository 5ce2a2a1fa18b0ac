"""Finds, starts and asks the service, from another process.

`ServiceClient` asks it for its `Status`. `launch` starts and stops it, and a `Supervisor` keeps it
running for the tray.
"""
