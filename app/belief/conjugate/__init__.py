"""Endpoints for conjugate updates and the A/B tests built on them."""
