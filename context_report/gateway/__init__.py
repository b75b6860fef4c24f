"""The loopback endpoint that a client takes for its model.

It is also loaded inside the sandbox, with no site-packages, so it may use only the standard library.
"""
