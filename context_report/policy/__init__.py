"""Decides whether a statement is good enough, by thresholds that its reader sets."""
