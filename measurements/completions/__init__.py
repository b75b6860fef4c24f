"""The false-completion harness. `README.md` gives the method."""
