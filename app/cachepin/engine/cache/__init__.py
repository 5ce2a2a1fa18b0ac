"""The prefix cache: which state is saved, where, and what goes first."""
