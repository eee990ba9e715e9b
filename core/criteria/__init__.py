"""Information criteria from log-likelihoods alone, blind to the model."""
