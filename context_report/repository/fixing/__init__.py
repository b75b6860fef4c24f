"""Mends the faults that have one right answer, after trying each repair on a copy."""
