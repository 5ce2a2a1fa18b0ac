"""The model's own chat template."""

import json
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cachepin.engine.conversation import Chat
from cachepin.engine.families import family_of
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError


class Template:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source = source
        self.family = family_of(source)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        names = {"raise_exception": _raise_exception, "strftime_now": _no_date, "bos_token": bos, "eos_token": eos}
        try:
            self._template = environment.from_string(source, names)
        except jinja2.TemplateError as error:
            raise CachepinError(f"This model's chat template cannot be used: {error}.") from None

    def render(self, chat: Chat, **options: Any) -> str:
        chat = self.family.arrange(chat)
        if chat.tools:
            options["tools"] = chat.tools
        try:
            return self._template.render(messages=chat.messages, **options)
        except (jinja2.TemplateError, TypeError) as error:
            first_roles = [message["role"] for message in chat.messages[:2]]
            if chat.tools or first_roles != ["system", "user"]:
                raise ApiError(400, f"The model's chat template refuses this conversation: {error}") from None
        # Some templates know no system role.
        return self.render(_with_system_text_in_first_turn(chat), **options)


def _with_system_text_in_first_turn(chat: Chat) -> Chat:
    system, user, *rest = chat.messages
    merged = {**user, "content": f"{system['content']}\n\n{user['content']}"}
    return Chat([merged, *rest], chat.tools)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _no_date(date_format: str) -> str:
    """A real date would change the prefix every day."""
    return "as given in the conversation"


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Models are trained on plain JSON, whereas Jinja's own filter sorts keys and escapes HTML."""
    return json.dumps(value, ensure_ascii=False, **options)
