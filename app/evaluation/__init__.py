"""The criteria of one model."""
