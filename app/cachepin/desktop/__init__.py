"""The tray and the dashboard. Nothing else imports Qt.

The `Controller` holds what is going on now, and `Actions` are what menus and buttons start. Both do their
work as `Jobs`, off the GUI thread. The `Tray` and the `dashboard` only draw what they are given.
"""
