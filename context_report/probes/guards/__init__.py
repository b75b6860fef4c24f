"""Finds out what a guard stops, by showing it calls. No call is ever run."""
