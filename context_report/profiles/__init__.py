"""What each agent does with an artifact, as data, and the small interpreters of that data."""
