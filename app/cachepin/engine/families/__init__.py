"""How each family of models writes its thinking and its tool calls.

Each family has a file of its own, and `family` says what such a file provides. Their replies are read by
one of two parsers: `tagged` or `channels`. `verbatim` is for replies that have no markup. A template that belongs
to none of them gets a family from `learned`, or is `plain`.
"""

from cachepin.engine.families import deepseek, gemma, glm, gpt_oss, minimax, mistral, muse, qwen_json, qwen_xml

FAMILIES = (
    qwen_json.FAMILY,
    qwen_xml.FAMILY,
    qwen_xml.SEED,
    glm.FAMILY,
    gemma.FAMILY,
    gpt_oss.FAMILY,
    muse.FAMILY,
    mistral.FAMILY,
    mistral.WITH_IDS,
    *deepseek.FAMILIES,
    minimax.FAMILY,
)
"""A template belongs to the first that can read back the calls which it writes."""
