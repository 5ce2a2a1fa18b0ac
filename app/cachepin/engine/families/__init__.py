"""How each family of models writes its thinking and its tool calls: one file each, and their order."""

from cachepin.engine.families import gemma, glm, gpt_oss, plain, qwen_json, qwen_xml
from cachepin.engine.families.family import Family

FAMILIES = (gpt_oss.FAMILY, gemma.FAMILY, glm.FAMILY, qwen_xml.FAMILY, qwen_json.FAMILY, plain.FAMILY)


def family_of(template: str) -> Family:
    return next(family for family in FAMILIES if family.sign in template)
