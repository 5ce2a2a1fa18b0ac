"""The SQLite file that holds every call: counts, hashes and names, and no prompt text.

`LedgerWriter` stores observations, one process at a time. `LedgerReader` answers every question
that the command line and the dashboard ask. `schema` holds the format and its migrations.
"""
