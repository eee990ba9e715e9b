"""Uploaded tables, which requests name in place of `data`."""
