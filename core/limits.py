"""The largest models that Credence takes on. Past these, a refusal is kinder than a wait."""

TEXT_LENGTH = 100_000  # characters in one formula, statement or prior
NESTING = 30  # brackets, signs and powers inside one another
TERMS = 2_000  # of a formula, once expanded
PARAMETERS = 2_000  # apart from group effects
GROUP_EFFECTS = 200_000
EFFECTS_PER_GROUP = 8  # correlated, in one `(terms | group)`
DESIGN_CELLS = 200_000_000  # rows × coefficients
DEGREE = 50  # of poly()
COMPONENTS = 20
LARGEST_VALUE = 1e150  # of a predictor or a response, whose square must be a number too
RESPONSE_LEVELS = 100  # of an ordinal or categorical response
