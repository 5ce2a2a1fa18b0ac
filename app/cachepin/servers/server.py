"""A server: where it is, who answers there, and how it is billed.

What answered outranks what was asked for, and the user's word outranks both.
"""

from collections.abc import Mapping
from enum import Enum, StrEnum, auto
from urllib.parse import urlsplit

import msgspec

from cachepin.errors import CachepinError
from cachepin.messages.exchange import PAID_KEY
from cachepin.messages.models import Maker, is_sold_as_a_service, maker_of
from cachepin.servers.addresses import ANTHROPIC_URL, check_url, is_anthropic_url, is_local, is_loopback, tidy_url

_WORDS_FOR_A_SUBSCRIPTION = ("subscri", "oauth", "claudeai", "login")


class Answers(StrEnum):
    """Who answers at a server. The values are those of `--upstream-kind`, and are stored."""

    CLAUDE = "anthropic"
    ANOTHER_MODEL = "compatible"
    BOTH = "mixed"
    LOCAL_MODEL = "engine"


class Billing(Enum):
    BY_THE_TOKEN = auto()
    BY_SUBSCRIPTION = auto()
    FREE = auto()


class Server(msgspec.Struct, frozen=True):
    url: str
    answers: Answers = Answers.CLAUDE
    stated: bool = False
    """`answers` is the user's word, and not our inference or assumption."""
    replies: Mapping[str, str] = {}
    """For each model that was asked for, the name that its last reply gave."""

    @classmethod
    def at(cls, url: str, answers: Answers = Answers.CLAUDE, *, stated: bool = False) -> "Server":
        """From a URL as a user gave it. Raises CachepinError."""
        server = cls(tidy_url(url), answers, stated)
        check_url(server.url)
        if server.is_anthropic and answers is not Answers.CLAUDE:
            raise CachepinError(f"{server.host} is Anthropic's own API, so its kind can only be anthropic.")
        return server

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def address(self) -> str:
        """Host and port, without the path, which may hold a secret."""
        return urlsplit(self.url).netloc

    @property
    def label(self) -> str:
        return "the local model" if self.is_local_model else self.address

    @property
    def is_anthropic(self) -> bool:
        return is_anthropic_url(self.url)

    @property
    def is_local_model(self) -> bool:
        return self.answers is Answers.LOCAL_MODEL

    @property
    def only_claude_answers(self) -> bool:
        return self.answers is Answers.CLAUDE

    def listens_here_on(self, port: int) -> bool:
        on_this_machine = is_loopback(self.host) or self.host in ("0.0.0.0", "::")
        return on_this_machine and urlsplit(self.url).port == port

    def may_rewrite(self, asked: str) -> bool:
        """Only where it is known, before the reply, that Claude will not answer a request for this model."""
        if self.only_claude_answers:
            return False
        return not self.claude_answered(asked, self.replies.get(asked))

    def claude_answered(self, asked: str, answered: str | None) -> bool:
        """`answered` is the name that the reply gave, if there was one."""
        if self.is_local_model:
            return False
        if self.is_anthropic:
            return True
        if self.stated and self.answers is not Answers.BOTH:
            return self.only_claude_answers
        maker = maker_of(answered or "")
        if maker is not Maker.UNKNOWN:
            return maker is Maker.ANTHROPIC
        if self.answers is Answers.BOTH:
            return maker_of(asked) is Maker.ANTHROPIC
        return self.only_claude_answers

    def billing(self, model: str, *, by_claude: bool, user_gave_a_price: bool) -> Billing:
        """A server on the user's own network is free, unless it only passes calls on to a paid one."""
        passes_it_on = is_sold_as_a_service(model) and self.address != LOCAL_MODEL.address
        if user_gave_a_price or by_claude or passes_it_on:
            return Billing.BY_THE_TOKEN
        if self is not UNSEEN and is_local(self.host):
            return Billing.FREE
        return Billing.BY_THE_TOKEN


ANTHROPIC = Server(ANTHROPIC_URL)
LOCAL_MODEL = Server("http://local-model", Answers.LOCAL_MODEL, stated=True)
UNSEEN = Server("", Answers.BOTH)
"""The server of a call that only a transcript holds."""


def billing_of_login(credential: str | None) -> Billing | None:
    """How Claude is billed under a kind of login, as the wire or a transcript names it. None where that is open."""
    if credential == PAID_KEY:
        return Billing.BY_THE_TOKEN
    if any(word in (credential or "").lower() for word in _WORDS_FOR_A_SUBSCRIPTION):
        return Billing.BY_SUBSCRIPTION
    return None


def recorded_server(address: str | None, answers: str | None = None, stated: bool = False) -> Server:
    """From what the ledger keeps of one."""
    if address is None:
        return UNSEEN
    return Server(f"//{address}", Answers(answers or Answers.BOTH), stated)
