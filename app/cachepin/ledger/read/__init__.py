"""Questions to the ledger. Each takes a `LedgerReader`, which prices what it reads."""
