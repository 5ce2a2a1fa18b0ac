"""The way into the ledger.

A `LedgerWriter` lets one process at a time store `Observations`, which the `Importer` also brings from transcripts.
"""
