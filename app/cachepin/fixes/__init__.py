"""The fixes, one to a file, and their order.

A `Fix` names the bytes that it changes as splices, or edits headers or errors. `rewriter` runs the
list, and then the beta stabilizer, which has modes and a memory and so is no plain switch.
"""

from cachepin.fixes import affinity, drop_1m, keep_waiting, overflow, pin_stamp, system_in_place, tool_references

FIXES = (
    pin_stamp.FIX,
    system_in_place.FIX,
    tool_references.FIX,
    drop_1m.FIX,
    overflow.FIX,
    keep_waiting.FIX,
    affinity.FIX,
)
