"""Model text to syntax trees: one grammar for formulas, statements, priors and expressions."""
