"""The window.

A `Query` is what the user has asked to see. A `Summary` answers it, and a `SessionView` holds the calls of one
session; both are read from the ledger off the GUI thread. The `window` hands them to the pages.
The `headline` is the first sentence. A `Focus` is a figure on the overview whose sessions the list then shows.
The chart of a session is laid out by `timeline`, painted by `lanes`, and moved about by `chart`.
"""
