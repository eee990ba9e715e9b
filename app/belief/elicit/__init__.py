"""The endpoint that turns a belief into a probability or a prior."""
