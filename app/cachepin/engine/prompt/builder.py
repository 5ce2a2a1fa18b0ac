"""Turns a request into tokens, and finds the places in them where other prompts are likely to differ."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

from cachepin.engine.prompt.conversation import PARAGRAPH_BREAK, Chat, as_chat
from cachepin.engine.prompt.images import Eyes, MarkedImages, Tile
from cachepin.engine.prompt.opening import Opening, arrange_the_opening
from cachepin.engine.prompt.template import Template
from cachepin.engine.prompt.tokenizer import Tokenizer, Vocabulary
from cachepin.engine.request import Request
from cachepin.engine.tokens import Tokens, common_length

_OTHER_TEXT = "\u2400"
"""Stands for whatever another conversation would say. No real one begins with it."""
_END_LENGTH = 64
"""Enough characters to show whether the template has opened the model's thinking."""


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    reply_opening: int
    """How many of the last tokens only open the reply. The next turn may render them differently."""
    end: str
    """The last characters of its text."""
    branch_points: Callable[[], list[int]]
    """Finds the positions up to which other conversations are likely to be the same. That takes some time.

    The first is the end of the system prompt.
    """
    tiles: dict[int, Tile] = field(default_factory=dict)
    """Those of its images, by their first token."""

    @property
    def size(self) -> int:
        return self.room_for(self.tokens)

    def room_for(self, tokens: Tokens) -> int:
        """What a part of it takes of the window."""
        tiles = [self.tiles[token] for token in tokens[tokens < 0].tolist() if token in self.tiles]
        return len(tokens) + sum(tile.cells - tile.positions for tile in tiles)


class Prompter:
    def __init__(self, template: Template, vocabulary: Vocabulary, eyes: Eyes | None = None) -> None:
        self._eyes = eyes
        self.template = template
        self.tokenizer = Tokenizer(vocabulary, template.source)
        self._reply_opening = lru_cache(self._measure_reply_opening)

    def prompt(self, request: Request) -> Prompt:
        images = MarkedImages(self._eyes)
        opening = arrange_the_opening(request)
        unescaped = as_chat(images.with_marks(opening.request))
        chat = Chat(self.tokenizer.escape(unescaped.messages), self.tokenizer.escape(unescaped.tools))

        # A last message from the assistant is the beginning of the reply, and no finished turn.
        begun_by_client = ""
        if chat.messages and chat.messages[-1]["role"] == "assistant":
            begun_by_client = chat.messages.pop()["content"]

        rendered = self._render(request, chat)
        reply_start = self._reply_start(request, rendered, begun_by_client)
        text = rendered + reply_start
        tokens = images.tokenize(text, self.tokenizer.tokenize_prompt, self.tokenizer.tokenize)
        return Prompt(
            tokens=tokens,
            reply_opening=self._reply_opening(request.thinks) + len(self.tokenizer.tokenize(reply_start)),
            end=text[-_END_LENGTH:],
            branch_points=partial(self._branch_points, opening, chat, tokens),
            tiles=images.tiles,
        )

    def _render(self, request: Request, chat: Chat) -> str:
        effort = request.output_config.effort if request.output_config else None
        return self.template.render(chat, thinks=request.thinks, effort=effort)

    def _reply_start(self, request: Request, rendered: str, begun_by_client: str) -> str:
        """What we write in the model's place, to lead it past its thinking and into the required form."""
        if request.is_free_form:
            return ""
        syntax = self.template.family.syntax
        is_thinking = syntax.parser(rendered[-_END_LENGTH:], {}).thinking
        start = syntax.end_of_thinking if is_thinking else ""
        if request.forces_call:
            return start + syntax.call_opening(next(iter(request.callable_schemas)))
        return start + syntax.answer_opening + begun_by_client

    def _branch_points(self, opening: Opening, chat: Chat, tokens: Tokens) -> list[int]:
        """Renders made-up conversations that begin like this one, and sees how far their tokens agree with it."""
        system = [message for message in chat.messages[:1] if message["role"] == "system"]
        other_turn = {"role": "user", "content": _OTHER_TEXT}
        with_other_system_text = [{"role": "system", "content": _OTHER_TEXT}, other_turn]
        with_other_first_turn = [*system, other_turn]
        conversations = [with_other_first_turn, with_other_system_text]

        for notes in self.tokenizer.escape(opening.shared):
            conversations.append([*system, {"role": "user", "content": PARAGRAPH_BREAK.join([*notes, _OTHER_TEXT])}])

        points = []
        for messages in conversations:
            text = self._render(opening.request, Chat(messages, chat.tools))
            points.append(common_length(tokens, self.tokenizer.tokenize_prompt(text)))
        return points

    def _measure_reply_opening(self, thinks: bool) -> int:
        chat = Chat(messages=[{"role": "user", "content": _OTHER_TEXT}], tools=[])
        with_opening = self.template.render(chat, thinks=thinks)
        without_opening = self.template.render(chat, thinks=thinks, opens_the_reply=False)
        tokens = self.tokenizer.tokenize(with_opening)
        return len(tokens) - common_length(tokens, self.tokenizer.tokenize(without_opening))
