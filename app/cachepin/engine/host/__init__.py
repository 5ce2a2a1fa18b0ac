"""The service's side of the local model."""
