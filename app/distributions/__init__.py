"""Lists what a model can be made of."""
