"""A Messages server with real cache rules and scripted replies, for the demo, the audit and the tests.

`prompt` turns a request into the parts that a cache sees. `BreakpointCache` follows Anthropic's rules, and
`PrefixCache` those of local servers. `Simulator` serves either, and `replies` builds what it answers.

It counts a token for every four characters. It shares no code with the fixes and the analysis, because
the tests use it to judge them.
"""
