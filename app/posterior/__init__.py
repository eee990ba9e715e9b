"""Sampling a posterior."""
