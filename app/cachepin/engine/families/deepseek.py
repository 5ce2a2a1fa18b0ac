"""DeepSeek. V3.1 writes JSON after the tool's name. V3.2 and V4 write invocations."""

from functools import partial

from cachepin.engine.families.arrangements import with_tools_in_the_system_text
from cachepin.engine.families.family import Family
from cachepin.engine.families.invocations import invocations
from cachepin.engine.families.tagged import Tags
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.patterns import loosely

_DSML = "｜DSML｜"
_AFTER_KEY = '" string="(true|false)">'
_JSON_FORM = Form(
    opening="<｜tool▁calls▁begin｜>",
    before_name=loosely("<｜tool▁call▁begin｜>"),
    after_name="<｜tool▁sep｜>",
    arguments=LiteralArguments(),
    between=loosely("<｜tool▁call▁end｜>", "<｜tool▁call▁begin｜>"),
    closing=(loosely("<｜tool▁call▁end｜>"), loosely("<｜tool▁calls▁end｜>")),
)
_EXAMPLE = (
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>its name<｜tool▁sep｜>"
    "its arguments as JSON<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
)


def _tags(form: Form) -> Tags:
    return Tags((form,), end_of_thinking="</think>")


FAMILIES = (
    Family("DeepSeek V3.1", _tags(_JSON_FORM), partial(with_tools_in_the_system_text, _EXAMPLE)),
    Family("DeepSeek V3.2", _tags(invocations(f"{_DSML}function_calls", _DSML, _AFTER_KEY))),
    Family("DeepSeek V4", _tags(invocations(f"{_DSML}tool_calls", _DSML, _AFTER_KEY))),
)
