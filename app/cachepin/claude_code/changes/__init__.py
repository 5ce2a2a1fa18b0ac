"""The click. The `rules` add to a `proposal`, `apply` writes its edits, and `undo` takes them back."""
