"""Several models of the same rows: what may be compared, and which one wins."""
