"""The parts of a simulation study: its rows, its truth, one replication, and the averages."""
