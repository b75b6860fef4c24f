"""Reduces code in any language to one small tree of its literals, and of the tests that they take part in."""
