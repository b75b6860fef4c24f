"""Runs a real agent client in the sandbox, and records what it loads, which hooks it starts and what it allows."""
