"""Runs any command with the gateway outside as its model. Its arguments are a port, and then the command."""

import subprocess
import sys

from context_report.clients.in_sandbox.relay import relay
from context_report.clients.in_sandbox.run_proxied import GATEWAY
from context_report.llm.gateway.server import SOCKET


def main() -> None:
    """Start the relay, run the command, and exit with its code."""
    relay(int(sys.argv[1]), f"{GATEWAY}/{SOCKET}")
    try:
        sys.exit(subprocess.call(sys.argv[2:]))
    except OSError as error:
        print(f"{sys.argv[2]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
