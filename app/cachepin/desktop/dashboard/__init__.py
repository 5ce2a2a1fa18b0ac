"""The window. `data` reads the ledger off the GUI thread; the `window` hands that to the headline and the pages."""
