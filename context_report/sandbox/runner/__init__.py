"""The program that runs inside the sandbox.

It is loaded there as a top-level package with no site-packages, so it may use only the standard
library and relative imports.
"""
