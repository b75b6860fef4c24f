"""Checks a whole repository: finds its subjects, measures each for the clients it ships for, and sums them up."""
