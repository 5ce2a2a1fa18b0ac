"""Claude's models and their cache rules, and what a model's name tells."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

FIVE_MINUTES = 300
ONE_HOUR = 3600
LOOKBACK = 20
"""How many positions a breakpoint searches for an earlier entry."""


class Maker(Enum):
    ANTHROPIC = auto()
    OTHER = auto()
    UNKNOWN = auto()
    """A name such as "smart", which a gateway may give to any model."""


class CacheRules(NamedTuple):
    minimum_tokens: int
    """A shorter prefix is not cached."""
    drops_earlier_thinking: bool
    """After a new prompt, and the cache behind that thinking with it."""
    survives_a_change_of_effort: bool = False


class ClaudeModel(NamedTuple):
    family: str
    version: tuple[int, int]

    @property
    def api_name(self) -> str:
        major, minor = self.version
        number = f"{major}-{minor}" if minor else str(major)
        if major < 4:
            return f"claude-{number}-{self.family}"
        return f"claude-{self.family}-{number}"


_NEWEST = CacheRules(512, drops_earlier_thinking=False, survives_a_change_of_effort=True)
# For each family, the rules from a version on.
_CLAUDE_MODELS = {
    "opus": {
        (0, 0): CacheRules(1024, drops_earlier_thinking=True),
        (4, 5): CacheRules(4096, drops_earlier_thinking=False),
        (4, 7): CacheRules(2048, drops_earlier_thinking=False),
        (4, 8): CacheRules(1024, drops_earlier_thinking=False),
        (5, 0): CacheRules(512, drops_earlier_thinking=False),
        (5, 5): _NEWEST,
    },
    "sonnet": {
        (0, 0): CacheRules(1024, drops_earlier_thinking=True),
        (4, 6): CacheRules(1024, drops_earlier_thinking=False),
        (5, 5): _NEWEST,
    },
    "haiku": {
        (0, 0): CacheRules(2048, drops_earlier_thinking=True),
        (4, 5): CacheRules(4096, drops_earlier_thinking=True),
        (5, 0): CacheRules(512, drops_earlier_thinking=False),
        (5, 5): _NEWEST,
    },
    "fable": {(0, 0): CacheRules(512, drops_earlier_thinking=False), (5, 1): _NEWEST},
    "mythos": {(0, 0): CacheRules(512, drops_earlier_thinking=False)},
}
_UNNUMBERED_CLAUDE = CacheRules(1024, drops_earlier_thinking=True)
# Other servers cache any length, but a shorter loss is not worth a line. Most chat templates drop earlier thinking.
_OTHER_MODELS = CacheRules(512, drops_earlier_thinking=True)

_FAMILIES = "|".join(_CLAUDE_MODELS)
_SIGN_OF_CLAUDE = re.compile(
    rf"claude|anthropic|^arn:aws|^(default|best)(\[1m\])?$|(?<![a-z])({_FAMILIES})(plan)?(?![a-z])"
)
_OTHER_FAMILIES = (
    "qwen|qwq|glm|llama|deepseek|gpt|gemma|gemini|mistral|mixtral|devstral|codestral|ministral|kimi|minimax|"
    "nemotron|granite|smollm|grok|hermes|olmo|mimo"
)
# Fine-tunes are often named after the Claude that taught them, but also give their base, size or file type.
_SIGN_OF_A_FILE = re.compile(r"distill|gguf|(?<![a-z\d])(\d{1,3}(\.\d)?b|i?q\d_[a-z\d])(?![a-z\d])")
_SIGN_OF_ANOTHER = re.compile(rf"^another-model-|(?<![a-z])({_OTHER_FAMILIES})|{_SIGN_OF_A_FILE.pattern}")
# Their weights are not published, so no server of the user's own runs them.
_CLOSED_MODEL = re.compile(
    r"(?:^|[/,:.])(?:(?:chat)?gpt-?(?:[3-9]|audio|realtime)(?!all)|o[134](?:$|-)|codex-|gemini-|grok-(?:[3-9]|code)|"
    r"qwen[\w.-]*-(?:plus|max|flash|turbo)(?:$|-latest|-preview|-\d{4})|deepseek-(?:chat|reasoner)$|kimi-for-coding)"
)
_PASSED_ON = re.compile(r"^openrouter[/,]|[:-]cloud$")
_FAST = re.compile(r"[-:_]fast(?![a-z])", re.IGNORECASE)
_VERSION = r"(?<!\d)(?P<major>\d)(?:[-._ ]?(?P<minor>\d))?(?!\d)"
_FAMILY_THEN_VERSION = re.compile(rf"(?P<family>{_FAMILIES})[-._ ]?{_VERSION}")
_VERSION_THEN_FAMILY = re.compile(rf"{_VERSION}[-._ ]?(?P<family>{_FAMILIES})")
_GOOGLE_REGION = re.compile(r"(?<!global)-aiplatform\.googleapis\.com|\.rep\.googleapis\.com")
_BEDROCK_REGION = re.compile(r"(?<![a-z])(?!global\.)[a-z]+(-gov)?\.anthropic\.claude")
_FIRST_WITH_A_REGIONAL_RATE = (4, 5)


@lru_cache(maxsize=1024)
def maker_of(name: str) -> Maker:
    name = name.lower()
    if _SIGN_OF_ANOTHER.search(name):
        return Maker.OTHER
    if _SIGN_OF_CLAUDE.search(name):
        return Maker.ANTHROPIC
    return Maker.UNKNOWN


def is_sold_as_a_service(name: str) -> bool:
    """Whether its name shows that a local server only passes its calls on."""
    name = name.lower()
    if _PASSED_ON.search(name):
        return True
    return bool(_CLOSED_MODEL.search(name)) and not _SIGN_OF_A_FILE.search(name)


def is_named_fast(name: str) -> bool:
    """A gateway may offer Claude's fast mode as a model, and then leave the speed out of the usage."""
    return maker_of(name) is Maker.ANTHROPIC and bool(_FAST.search(name))


def claude_model(name: str) -> ClaudeModel | None:
    """However a cloud or a gateway spells it. None for another model, or a name without a version."""
    if maker_of(name) is not Maker.ANTHROPIC:
        return None
    match = _FAMILY_THEN_VERSION.search(name.lower()) or _VERSION_THEN_FAMILY.search(name.lower())
    if match is None:
        return None
    return ClaudeModel(match["family"], (int(match["major"]), int(match["minor"] or 0)))


@lru_cache(maxsize=1024)
def cache_rules(name: str) -> CacheRules:
    if maker_of(name) is not Maker.ANTHROPIC:
        return _OTHER_MODELS
    model = claude_model(name)
    if model is None:
        return _UNNUMBERED_CLAUDE
    steps = _CLAUDE_MODELS[model.family]
    return steps[max(version for version in steps if version <= model.version)]


@lru_cache(maxsize=1024)
def is_regional(name: str, server: str | None) -> bool:
    """Whether a call goes to one of a cloud's regional endpoints, which cost more than its global one."""
    model = claude_model(name)
    if model is None or model.version < _FIRST_WITH_A_REGIONAL_RATE:
        return False
    return bool(_BEDROCK_REGION.search(name) or _GOOGLE_REGION.search(server or ""))
