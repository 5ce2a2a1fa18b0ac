"""Moves history between installations.

`records` are what a file holds, and `file` reads and writes one. `outgoing` takes them from the ledger,
`anonymous` leaves the names out, and `incoming` merges them into another ledger.
"""
