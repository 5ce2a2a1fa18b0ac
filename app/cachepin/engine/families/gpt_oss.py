"""gpt-oss. Its reply is a series of messages, each with a header that names a channel and perhaps a tool.

<|channel|>analysis<|message|>I should look.<|end|>
<|start|>assistant<|channel|>commentary to=functions.Read<|message|>{"path": "a.py"}<|call|>
"""

from cachepin.engine.families.arrangements import with_one_call_a_turn
from cachepin.engine.families.channels import END_OF_HEADER, Channel, Channels
from cachepin.engine.families.family import Family
from cachepin.engine.prompt.conversation import Chat, join_paragraphs
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.patterns import literal

_FORM = Form(
    opening="to=",
    before_name=r"(functions\.)?",
    after_name=r"( ?<\|channel\|>(commentary|analysis))? ?(<\|constrain\|> ?json| json)?" + literal(END_OF_HEADER),
    arguments=LiteralArguments(),
)


def _channel_of(header: str) -> Channel:
    return Channel.THINKING if "analysis" in header else Channel.TEXT


def _arrange(chat: Chat) -> Chat:
    messages = []
    for message in with_one_call_a_turn(chat).messages:
        if message.get("tool_calls"):  # beside a call, the template takes either text or thinking, but not both
            content = join_paragraphs([message.get("reasoning_content"), message["content"]])
            messages.append({"role": "assistant", "content": content, "tool_calls": message["tool_calls"]})
        elif message.get("reasoning_content"):
            messages.append({**message, "thinking": message["reasoning_content"]})
        else:
            messages.append(message)
    return Chat(messages, chat.tools)


_CHANNELS = Channels(
    forms=(_FORM,),
    channel_of=_channel_of,
    end_tags=("<|end|>", "<|call|>", "<|return|>"),
    end_of_thinking="<|end|><|start|>assistant",
    answer_opening=f"<|channel|>final{END_OF_HEADER}",
    header_of_a_call="<|channel|>commentary to=",
)
FAMILY = Family("gpt-oss", _CHANNELS, _arrange)
