"""From an artifact and its surroundings to rows, and from rows to a statement."""
