"""The local model.

The service's `host` starts the `worker` process, and they talk in `protocol`. There, `prompt` turns a request into
tokens, `cache` finds what has been read before, `llama` runs the model, and `decoding` chooses the reply's tokens.
`families` and `tool_calls` know how each model writes. `setup` installs the engine and downloads models.
"""
