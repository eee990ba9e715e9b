"""Endpoints that update beliefs."""
