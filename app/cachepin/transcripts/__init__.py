"""Claude Code's transcripts, as a second source of calls. They are only ever read.

`rows` decodes lines, and a `Transcript` turns one file's rows into exchanges, from where it last
stopped. `folder` finds the files. `texts` fetches titles on demand, and `recorded` the text that changed.
"""
