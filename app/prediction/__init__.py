"""Predicting new rows, and checking a fit."""
