"""A store as DataFrames, and the figures that are drawn from them."""
