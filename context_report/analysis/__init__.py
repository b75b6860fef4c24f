"""Reads a store as DataFrames, and draws figures from them."""
