"""What a change would save. No I/O.

A `State` is one conversation between two requests. Each of the `actions` says what it would gain there, by what has
been `learned`. The service asks them about live sessions, and the `replay` about a `History`. The `plan` is the steps
that the replay recommends, against what the user has `Today`.
"""
