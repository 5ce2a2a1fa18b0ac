"""The model's own chat template."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.nodes import Node
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from cachepin.engine.families.learned import writes_calls
from cachepin.engine.prompt import probe_chats as probe
from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.prompt.keep_thinking import render_by_exchange
from cachepin.engine.prompt.template_probe import (
    after_the_opening,
    find_calling_family,
    find_efforts,
    find_plain_family,
    only_appends,
)
from cachepin.engine.request import Json
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError

CANNOT_CALL = (
    "This model's chat template writes tool calls in a form that cachepin cannot read, so the model cannot use tools. "
    "Choose another model, or name another template with `cachepin config chat_template FILE`."
)
_KEEPING_THINKING = {
    "clear_thinking": False,
    "drop_thinking": False,
    "keep_past_thinking": True,
    "preserve_thinking": True,
    "preserved_thinking": True,
    "truncate_history_thinking": False,
}
"""Each template's own name for it. Dropping earlier thinking would change the prefix at every user's turn."""
_EFFORT_NAMES = ("reasoning_effort", "reasoning_strength", "thinking_effort")
_DEFAULT_EFFORT = "medium"
_FAULTS = (jinja2.TemplateError, TypeError, ValueError, LookupError, ArithmeticError, RecursionError)


class _GenerationTag(Extension):
    """Marks the assistant's text for training, and means nothing here."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> list[Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class Template:
    def __init__(self, source: str, bos: str = "", eos: str = "", *, keeps_thinking: bool = True) -> None:
        """Raises CachepinError if Claude Code's conversations cannot be put into it."""
        self.source = source
        environment = SandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
        )
        environment.filters["tojson"] = _to_json
        names = {"raise_exception": _raise_exception, "strftime_now": _no_date, "bos_token": bos, "eos_token": eos}
        try:
            self._template = environment.from_string(source, names | (_KEEPING_THINKING if keeps_thinking else {}))
        except jinja2.TemplateError as error:
            raise CachepinError(f"This model's chat template cannot be used: {error}.") from None

        self._refusal = "it leaves out the conversation's text"
        family = find_calling_family(self._try)
        self.can_call = family is not None or not writes_calls(self._try)
        """If not, its calls cannot be read, and a model should not be asked for a form that it has never seen."""
        family = family or find_plain_family(self._try)
        if family is None:
            raise CachepinError(f"This model's chat template cannot be used: {self._refusal}.")
        self.family = family
        self.efforts = find_efforts(self._try)
        self._by_exchange = False
        if keeps_thinking and not self._only_appends():
            self._by_exchange = True
            self._by_exchange = self._only_appends()

    def render(self, chat: Chat, *, thinks: bool, effort: str | None = None, opens_the_reply: bool = True) -> str:
        if chat.tools and not self.can_call:
            raise ApiError(400, CANNOT_CALL)
        known_effort = self.efforts.get(effort or _DEFAULT_EFFORT, self.efforts[_DEFAULT_EFFORT])

        def render_part(part: Chat, is_the_end: bool) -> str:
            options = {"enable_thinking": thinks, "add_generation_prompt": opens_the_reply and is_the_end}
            return self._render(self.family.arrange(part), known_effort, options)

        try:
            return render_by_exchange(chat, render_part) if self._by_exchange else render_part(chat, True)
        except _FAULTS as error:
            raise ApiError(400, f"The model's chat template refuses this conversation: {error}") from None

    def written_call(self, tool: str, arguments: Json) -> str:
        """From its opening to the end of the turn."""
        text = self._try(self.family.arrange(probe.chat(probe.reply(probe.call(tool, arguments)))))
        return self.family.syntax.forms[0].opening + after_the_opening(self.family, text, tool)

    def _only_appends(self) -> bool:
        try:
            return only_appends(partial(self.render, thinks=True))
        except ApiError:
            return False

    def _try(self, chat: Chat, effort: str | None = None) -> str:
        opens_the_reply = chat.messages[-1]["role"] != "assistant"
        try:
            return self._render(chat, effort, {"enable_thinking": True, "add_generation_prompt": opens_the_reply})
        except _FAULTS as error:
            self._refusal = str(error).rstrip(".")
            return ""

    def _render(self, chat: Chat, effort: str | None, options: dict[str, Any]) -> str:
        if effort:
            options = options | dict.fromkeys(_EFFORT_NAMES, effort)
        if chat.tools:
            options = options | {"tools": chat.tools}
        try:
            return self._template.render(messages=list(chat.messages), **options)
        except _FAULTS:
            first_roles = [message["role"] for message in chat.messages[:2]]
            if chat.tools or first_roles != ["system", "user"]:
                raise
        # Some templates know no system role.
        return self._template.render(messages=_with_system_text_in_first_turn(chat), **options)


def _with_system_text_in_first_turn(chat: Chat) -> list[dict[str, Any]]:
    system, user, *rest = chat.messages
    return [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _no_date(date_format: str) -> str:
    """A real date would change the prefix every day."""
    return "as given in the conversation"


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Models are trained on plain JSON, whereas Jinja's own filter sorts keys and escapes HTML."""
    plain = list(value) if isinstance(value, Iterator) else value
    return json.dumps(plain, ensure_ascii=False, **options)
