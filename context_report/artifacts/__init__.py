"""Reads a subject once, as one target's client would, into an `Artifact` of typed components.

Start at `subjects.read_artifact`. Nothing in this package runs the subject's code.
"""
