"""Criteria: how they are reported, and the endpoint for draws from other samplers."""
