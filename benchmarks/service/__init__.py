"""Trials of the service as it is deployed: real processes, on loopback, that are made to fail."""
