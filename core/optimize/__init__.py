"""Maximises a `Surface`: one driver, a small file per method, one check of the result."""
