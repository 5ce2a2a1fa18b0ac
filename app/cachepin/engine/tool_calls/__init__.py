"""Tool calls: reading them, and holding a model to their form.

A `Form` describes how a family writes calls. `open_call` reads by that description and the grammar is made from
it, so they agree. Its arguments are `LiteralArguments`, in a `notation` such as JSON, or `TaggedArguments`.
`rules` collects a grammar, `value_rules` adds those for values, and `schemas` says what a JSON schema allows.
`learning` finds the form in the calls that a template writes.
"""
