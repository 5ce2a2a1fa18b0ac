"""The local model's page."""
