"""Checks a profile against the real client, behaviour by behaviour. `spec/calibration.md` defines the result."""
