"""Reads paired trials, other people's and our own, into one tidy table. `spec/trials.md` defines it."""
