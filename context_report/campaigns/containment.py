"""A receipt of what a sandbox was seen to be, from inside, just before it was used."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from context_report.campaigns.spec import Json
from context_report.clients.shell_wrappers import PYTHON
from context_report.sandbox import Command, Sandbox

_NAMESPACES = ("ipc", "mnt", "net", "pid")
_LOOK = """
import json, os, sys
names, secrets = json.load(sys.stdin)
json.dump({
    "namespaces": {name: os.readlink(f"/proc/self/ns/{name}") for name in names},
    "readableSecrets": sum(os.access(path, os.R_OK) for path in secrets),
    "rootReadOnly": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "capabilities": any(line[:7] == "CapEff:" and int(line[7:], 16) for line in open("/proc/self/status")),
    "variables": sorted(os.environ),
}, sys.stdout)
"""


def observe(box: Sandbox, secrets: Sequence[Path]) -> Json | None:
    """None if nothing could be seen."""
    asked = json.dumps([_NAMESPACES, [os.path.realpath(path) for path in secrets]]).encode()
    run = box.run(Command((*PYTHON, "-c", _LOOK), "/", stdin=asked, timeout=60))
    if run.exit_code != 0:
        return None
    seen: Json = json.loads(run.stdout)
    theirs = seen.pop("namespaces")
    own = [name for name in _NAMESPACES if theirs[name] != os.readlink(f"/proc/self/ns/{name}")]
    return {"ownNamespaces": own, **seen}


def breach(receipt: Any, *, network: bool) -> str:
    """Why a receipt does not show the containment that the lock asks for, if it does not."""
    if not (isinstance(receipt, dict) and isinstance(receipt.get("ownNamespaces"), list)):
        return "there is no receipt of its containment"
    if shared := [n for n in _NAMESPACES if n not in receipt["ownNamespaces"] and not (network and n == "net")]:
        return f"it shared the host's {', '.join(shared)} namespace"
    if receipt.get("readableSecrets") != 0:
        return "it could read the oracle, the lock or the key; move them out of the system's and PATH's folders"
    if receipt.get("rootReadOnly") is not True or receipt.get("capabilities") is not False:
        return "it could write to the system, or had capabilities"
    return ""
