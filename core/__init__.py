"""The numerics of Credence: synchronous, free of I/O, and usable from Python."""
