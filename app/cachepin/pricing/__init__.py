"""Rates, the two cache lifetimes, and figures as people read them. No I/O."""
