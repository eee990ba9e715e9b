"""Sums over rows of an expression of linear predictors, with their derivatives, for many
parameter vectors at once. Likelihoods and priors are both such sums."""
