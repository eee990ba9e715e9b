"""Reports of Bayes updates, conjugate updates and A/B tests."""
