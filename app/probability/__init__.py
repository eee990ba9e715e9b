"""The endpoint that answers probability queries."""
