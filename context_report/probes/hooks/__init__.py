"""Runs an artifact's hooks in the sandbox and checks how they behave, for the rows that need to know."""
