"""Helpers that know nothing of statements or clients: errors, files, text, statistics and token counts."""
