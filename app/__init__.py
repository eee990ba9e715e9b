"""The HTTP service: schemas, routes and worker processes around `core`."""

__version__ = "0.4.0"
