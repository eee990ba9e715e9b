"""Updating beliefs by Bayes' theorem."""
