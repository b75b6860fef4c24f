"""Sealed plans: checks that are fixed before the work starts, and count only when they are run afresh."""
