"""What a change would save. No I/O."""
