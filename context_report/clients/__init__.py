"""A real client in the sandbox, against a scripted model: what it loads, what it runs, and what it lets through."""
