"""Group effects: the likelihood with them integrated out, and their posterior draws."""
