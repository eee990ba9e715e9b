"""Credence's speed, beside its peers."""
