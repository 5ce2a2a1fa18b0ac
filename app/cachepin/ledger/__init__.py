"""The SQLite file that holds every call: counts, hashes and names, and no prompt text.

`write` stores what the sources have seen, `derive` keeps the causes and sums in step with that, `read` answers
questions, and `transfer` moves history between machines. The modules beside them are what all four share.
"""
