"""The model's own chat template."""

import json
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cachepin.engine.families import family_of
from cachepin.engine.request import Json
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError

_NO_DATE = "as given in the conversation"
"""A real date would make each day's first prompt a new one."""


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=False, **options)


class Template:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source, self.family = source, family_of(source)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        names = {"raise_exception": _refuse, "strftime_now": lambda _: _NO_DATE, "bos_token": bos, "eos_token": eos}
        try:
            self._template = environment.from_string(source, names)
        except jinja2.TemplateError as error:
            raise CachepinError(f"This model's chat template cannot be used: {error}.") from None

    def render(self, messages: list[Json], tools: list[Json], **options: Any) -> str:
        messages, tools = self.family.arrange(messages, tools)
        options |= {"tools": tools} if tools else {}
        try:
            return self._template.render(messages=messages, **options)
        except (jinja2.TemplateError, TypeError) as error:
            if [message["role"] for message in messages[:2]] != ["system", "user"] or tools:
                raise ApiError(400, f"The model's chat template refuses this conversation: {error}") from None
        # Some templates know no system role.
        merged = messages[1] | {"content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
        return self.render([merged, *messages[2:]], [], **options)
