"""How each family of models writes its thinking and its tool calls.

Each family has a file of its own. `family` says what such a file provides. `tagged` is the parser that
most of them use, `calls` reads a call's arguments, and `verbatim` is for replies that have no markup.
"""

from cachepin.engine.families import gemma, glm, gpt_oss, plain, qwen_json, qwen_xml
from cachepin.engine.families.family import Family

# The order matters: GLM's and Qwen's XML templates also contain the marker of Qwen's JSON family.
FAMILIES = (gpt_oss.FAMILY, gemma.FAMILY, glm.FAMILY, qwen_xml.FAMILY, qwen_json.FAMILY)


def family_of(template: str) -> Family:
    for family in FAMILIES:
        if family.marker in template:
            return family
    return plain.FAMILY
