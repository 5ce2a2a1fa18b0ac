"""The Messages API as values, with no I/O.

A `RequestBody` knows where its parts lie, so that a fix can splice bytes. A `Fingerprint` is that
body's cacheable prefix as hashes. A `Reply` gives the `Usage`. An `Exchange` is one whole call to
a server, whether the proxy saw it or a transcript did. `models` holds Claude's cache rules.
"""
