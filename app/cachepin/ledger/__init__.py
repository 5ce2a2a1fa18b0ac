"""The SQLite file that holds every call: counts, hashes and names, and no prompt text.

`LedgerWriter` lets one process at a time `store` observations, which the `Importer` also brings from
transcripts. `merging` and `twins` make one row of a call that several sources saw. `derive` keeps what the
figures mean, the causes and the sums in step with them. `LedgerReader` answers questions, and prices what
it reads. `schema` holds the format and its migrations, and `columns` moves rows in and out by column name.
"""
