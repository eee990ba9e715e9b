"""What a model says of observations: simulations, predictions and predictive checks."""
