"""Gemma 4. Its arguments are like JSON, but keys are bare and strings stand between quote tokens.

<|tool_call>call:Read{path:<|"|>a.py<|"|>}<tool_call|>
"""

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import TagPair, Tags
from cachepin.engine.prompt.conversation import Chat, join_paragraphs
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.notation import GEMMA
from cachepin.engine.tool_calls.patterns import loosely


def _arrange(chat: Chat) -> Chat:
    """Text before a call becomes thinking. The template would put it after the results, and end the turn there."""
    messages = []
    for message in chat.messages:
        if message.get("tool_calls"):
            thinking = join_paragraphs([message["reasoning_content"], message["content"]])
            messages.append({**message, "content": "", "reasoning_content": thinking})
        else:
            messages.append(message)
    return Chat(messages, chat.tools)


_FORM = Form(
    opening="<|tool_call>",
    before_name=loosely("call:"),
    after_name="",
    arguments=LiteralArguments(GEMMA),
    closing=(loosely("<tool_call|>"),),
)
FAMILY = Family("Gemma 4", Tags((_FORM,), TagPair("<|channel>thought", "<channel|>"), "\n<channel|>"), _arrange)
