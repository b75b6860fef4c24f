"""The pinned public repositories, and the design by which they are measured."""
