"""Moves history between installations.

`records` are what a file holds, and `file` reads and writes one. `outgoing` takes them from the ledger,
`keyed` hides what the prompts were, and `anonymous` leaves the names out. `incoming` merges them into another ledger.
"""
