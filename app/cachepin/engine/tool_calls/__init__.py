"""Tool calls: reading them, and holding a model to their form.

A `Form` describes how a family writes calls. The reader and the grammar both come from that one
description, so they agree. Its arguments are `JsonArguments`, `TaggedArguments` or `GemmaArguments`.
`rules` collects a grammar, and `schemas` says what a JSON schema allows.
"""
