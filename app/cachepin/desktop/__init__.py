"""The tray and the dashboard. Nothing else imports Qt.

The `Controller` holds the service's status and runs every action off the GUI thread. The `Tray`
and the `Dashboard` only draw what they are given; `view` loads the dashboard's data.
"""
