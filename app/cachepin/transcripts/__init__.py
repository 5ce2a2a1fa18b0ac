"""Claude Code's transcripts, as a second source of calls. They are only ever read.

`rows` decodes lines, and a `Transcript` turns one file's rows into exchanges, from where it last
stopped. A `AgentPosition` gathers the rows of one reply, a `Thread` knows which reply each row hangs
from, and `requests` reads what newer clients record of their requests. `folder` finds the files.
`notes` reads what the client says of commands and errors. `texts` fetches titles on demand, and
`recorded` the text that changed.
"""
