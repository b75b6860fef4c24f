"""Does an artifact change what a model does? Rules, arms, graders and runs."""
