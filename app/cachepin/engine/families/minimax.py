"""MiniMax M2.

<minimax:tool_call><invoke name="Read"><parameter name="path">a.py</parameter></invoke></minimax:tool_call>
"""

from cachepin.engine.families.family import Family
from cachepin.engine.families.invocations import invocations
from cachepin.engine.families.tagged import Tags

FAMILY = Family("MiniMax M2", Tags((invocations("minimax:tool_call", prefix=""),)))
