"""Credence timed beside its peers, in the same run and on the same data."""
