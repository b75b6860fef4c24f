"""Statements and stores as people read them."""
