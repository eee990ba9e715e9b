"""A released migration is never edited. Add the next one beside it."""
