"""What shows who answers at a server, where the user has not said."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cachepin.messages.models import Maker, claude_model, maker_of
from cachepin.servers.addresses import is_local
from cachepin.servers.server import Answers, Server


class ModelReply(NamedTuple):
    asked: str | None
    answered: str


class Evidence(NamedTuple):
    answers: Answers
    reason: str
    stated: bool = False
    """It counts as the user's word."""


def weigh_labels(tiers: Sequence[tuple[str | None, str | None]], configured: Sequence[str]) -> Evidence | None:
    """`tiers` are the model that each of Opus, Sonnet and Haiku asks for, and the name that the settings give it.

    A switcher may keep Claude's names on the wire, and say only there which model answers.
    """
    labels = [label for _, label in tiers if label and maker_of(label) is Maker.OTHER]
    if not labels:
        return None
    reason = f"Your settings say that the model is {labels[0]}."
    relabelled = {_without_window(model) for model, _ in tiers if model}
    by_full_name = {_without_window(name) for name in configured if claude_model(name)}
    if len(labels) == len(tiers) and by_full_name <= relabelled:
        return Evidence(Answers.ANOTHER_MODEL, reason, stated=True)
    return Evidence(Answers.BOTH, reason)


def _without_window(model: str) -> str:
    return model.lower().removesuffix("[1m]")


def weigh_evidence(
    configured: Sequence[str], replies: Sequence[ModelReply], *, surely_its_own: bool
) -> Evidence | None:
    """From the models that the settings name, and the replies of the latest session. None where nothing shows."""
    other_names = [name for name in configured if maker_of(name) is not Maker.ANTHROPIC and name != "inherit"]
    other_replies = [reply for reply in replies if maker_of(reply.answered) is not Maker.ANTHROPIC]
    if other_replies:
        model = other_replies[0].answered
        if surely_its_own and not other_names and all(map(_stands_in_for_claude, replies)):
            return Evidence(Answers.ANOTHER_MODEL, f"The model {model} answered your latest session.")
        return Evidence(Answers.BOTH, f"The model {model} is not Claude.")
    if not other_names:
        return None  # a reply with Claude's name proves little, since many servers repeat the name that was asked for
    are_aliases = all(maker_of(name) is Maker.UNKNOWN for name in other_names)
    if replies and surely_its_own and are_aliases:
        return Evidence(Answers.CLAUDE, f"Claude answered under the name {other_names[0]}.")
    return Evidence(Answers.BOTH, f"The model {other_names[0]} is not Claude.")


def _stands_in_for_claude(reply: ModelReply) -> bool:
    """Left to itself, the client asks for Claude."""
    asked_for_claude = reply.asked is None or maker_of(reply.asked) is Maker.ANTHROPIC
    return asked_for_claude and maker_of(reply.answered) is Maker.OTHER


def server_of_an_alias(assumed: Server, asked: str, replies: Mapping[str, str]) -> Server:
    """One that only the companion has met. Nobody has clicked for it, so it takes more to rewrite a body.

    A remote gateway may call Claude anything, so there an unknown name is no evidence.
    """
    if assumed.is_anthropic:
        return assumed
    answered = [ModelReply(name, answer) for name, answer in replies.items()]
    if answered and all(map(_stands_in_for_claude, answered)):
        return Server(assumed.url, Answers.ANOTHER_MODEL, replies=replies)
    if maker_of(replies.get(asked, asked)) is Maker.UNKNOWN and not is_local(assumed.host):
        return Server(assumed.url, Answers.CLAUDE, replies=replies)
    return Server(assumed.url, Answers.BOTH, replies=replies)
