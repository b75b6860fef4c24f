"""Checking a statement that someone hands you."""
