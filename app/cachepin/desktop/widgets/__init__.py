"""Widgets, layouts and colours that know nothing of any page."""
