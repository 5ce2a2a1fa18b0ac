"""The form that DeepSeek, MiniMax and Muse share, each with a prefix of its own in the tags."""

from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.patterns import literal, loosely
from cachepin.engine.tool_calls.tagged_arguments import TaggedArguments


def invocations(section: str, prefix: str, after_key: str = '">') -> Form:
    call_opening = f'<{prefix}invoke name="'
    call_closing = f"</{prefix}invoke>"
    return Form(
        opening=f"<{section}>",
        before_name=loosely(call_opening),
        after_name='">',
        arguments=TaggedArguments(
            key_opening=f'<{prefix}parameter name="',
            after_key=after_key,
            value_closing=f"</{prefix}parameter>",
            ending=loosely(call_closing),
            unclosed_ending=literal(call_closing),
            never=literal(call_opening),
        ),
        between=loosely(call_opening),
        closing=(loosely(f"</{section}>"),),
    )
