"""Charts of a fitted model, from its exhibits."""

SAMPLED = " Only a random sample of the rows is drawn."
