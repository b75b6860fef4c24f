"""Checks whether a statement that someone hands you is well formed, signed, about this subject, and true."""
