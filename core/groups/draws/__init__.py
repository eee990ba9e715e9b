"""Draws of the group effects beside the fixed coordinates."""
