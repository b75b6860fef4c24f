"""The endpoint that a client takes for its model.

`wire` and `server` are also loaded inside the sandbox, with no site-packages, so they may use only the standard
library. The other modules run outside, and forward to a real model.
"""
