"""The process that loads the model and runs it."""
