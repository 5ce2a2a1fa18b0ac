"""Muse. Each message's header names whom it is for: the model itself, the user, or a tool.

to=self<|message|>I should look.<|eom|><|start|>assistant to=Read<|message|><atem:function_calls>…
"""

from dataclasses import replace

from cachepin.engine.families.channels import Channel, Channels
from cachepin.engine.families.family import Family
from cachepin.engine.families.invocations import invocations
from cachepin.engine.tool_calls.patterns import loosely

_INVOCATIONS = invocations("atem:function_calls", "atem:")
_FORM = replace(
    _INVOCATIONS,
    opening="",
    before_name=loosely(_INVOCATIONS.opening) + _INVOCATIONS.before_name,
    between=None,
)


def _channel_of(header: str) -> Channel:
    _, names_one, recipient = header.rpartition("to=")
    if not names_one or recipient.strip() in ("user", "commentary"):
        return Channel.TEXT
    return Channel.THINKING if recipient.strip() == "self" else Channel.CALL


FAMILY = Family(
    "Muse",
    Channels(
        forms=(_FORM,),
        channel_of=_channel_of,
        end_tags=("<|eom|>", "<|eot|>"),
        end_of_thinking="<|eom|><|start|>assistant",
        answer_opening=" to=user<|message|>",
        header_of_a_call=" to={}<|message|>",
    ),
)
