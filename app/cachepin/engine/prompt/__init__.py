"""From a Messages request to tokens."""
