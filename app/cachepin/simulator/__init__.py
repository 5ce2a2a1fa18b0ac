"""A Messages server with real cache rules and scripted replies, for the demo, the audit and the tests.

`prompt` turns a request into what a cache sees. `BreakpointCache` follows Anthropic's rules, and
`PrefixCache` those of local servers. `Simulator` serves either. It shares no code with the fixes
and the analysis that it judges, and counts a token for every four characters.
"""
