"""The HTTP endpoint that a sandboxed client uses in place of its model's API.

`wire_formats` and `server` are also loaded inside the sandbox, with no site-packages and no other part of `llm`, so
they may use only the standard library. The other modules run outside, and forward to a real model.
"""
