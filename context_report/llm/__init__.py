"""Providers of models, behind one small protocol."""
