"""Describes what each client does with an artifact, as data, and holds the small interpreters of that data."""
