"""Locked campaigns: what a verified success costs, with everything counted."""
