"""Draws a store's figures. Shape carries every meaning that colour does, and no subject gets a score."""
