"""The state that we keep beside the options, a module for each file."""
