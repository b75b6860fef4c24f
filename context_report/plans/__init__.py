"""Seals a plan's checks before the work starts, and proves the work by running them afresh."""
