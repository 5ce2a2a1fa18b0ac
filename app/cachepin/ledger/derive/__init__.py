"""What follows from the stored calls. `stale_conversations` runs all the rest, for those that have changed."""
