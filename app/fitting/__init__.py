"""Maximum likelihood, the likelihood at a point, and roots."""
