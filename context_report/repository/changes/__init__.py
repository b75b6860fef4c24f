"""Says what changed between two sets of statements, or in a repository since a commit."""
