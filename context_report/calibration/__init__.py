"""Checks a profile against the real client, behaviour by behaviour. `spec/calibration.md` defines the result.

The paths and variables that are tried are those of every shipped profile and of the one under test, so a profile that
lacks one drifts as well as one that invents one. The control of a fault is that the same command gets past a healthy
guard, and that the broken hook starts and exits as meant. The control of a file is that a healthy skill in the same
project reaches the model.
"""
