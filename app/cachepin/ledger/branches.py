"""The git branch of a call. Only transcripts name it, so a call that is in none has that of a call just before it."""

_CALLS_LOOKED_AT = 30
"""Refreshes and side requests may come in a row."""
_JUST_BEFORE = f"""SELECT branch FROM (
    SELECT branch FROM main.calls AS earlier
    WHERE earlier.session = calls.session AND earlier.agent = calls.agent AND earlier.started <= calls.started
    ORDER BY earlier.started DESC LIMIT {_CALLS_LOOKED_AT}
) WHERE branch != '' LIMIT 1"""


def branch_of_a_call(may_have_one: str = "TRUE") -> str:
    """As SQL. The condition spares the search where a whole conversation names none."""
    return (
        f"iif(NOT in_transcript AND calls.branch = '' AND {may_have_one}, ifnull(({_JUST_BEFORE}), ''), calls.branch)"
    )
