"""What the calls add up to, with no I/O."""
