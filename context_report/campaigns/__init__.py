"""Runs locked campaigns, which compare what a verified success costs in three arms, with every cost counted."""
