"""What the tray and the commands both do: fix, undo, catch up on history, and describe the set-up."""
