"""The SQLite file that holds every call: counts, hashes and names, and no prompt text.

`LedgerWriter` lets one process at a time `store` observations, which the `Importer` also brings from
transcripts. `derive` keeps sums and causes in step with them. `LedgerReader` answers questions,
and prices what it reads. `schema` holds the format and its migrations, and `columns` moves rows in
and out by column name.
"""
