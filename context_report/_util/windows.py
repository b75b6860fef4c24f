"""What differs on Windows, where subjects are read and none of their code is run."""

import sys

NEEDS_WSL = "context-report runs no hook, server or client on Windows. Run it in WSL (`wsl --install`)."


def on_windows() -> bool:
    """Return whether this is Windows. Its files have no execute bits, and git may give them CRLF line endings."""
    return sys.platform == "win32"
