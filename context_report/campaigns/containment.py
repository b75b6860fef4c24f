"""Inspects a sandbox from inside just before it is used, and judges the resulting containment receipt."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from context_report.campaigns.spec import Json
from context_report.clients.shell_wrappers import PYTHON
from context_report.sandbox import Command, Sandbox

_NAMESPACES = ("ipc", "mnt", "net", "pid")
_INSPECTION_SCRIPT = """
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


def observe_containment(box: Sandbox, secrets: Sequence[Path]) -> Json | None:
    """Return a receipt of the sandbox's namespaces, rights and view of `secrets`, or None if it gave none."""
    asked = json.dumps([_NAMESPACES, [os.path.realpath(path) for path in secrets]]).encode()
    run = box.run(Command((*PYTHON, "-c", _INSPECTION_SCRIPT), "/", stdin=asked, timeout=60))
    if run.exit_code != 0:
        return None
    seen: Json = json.loads(run.stdout)
    theirs = seen.pop("namespaces")
    own = [name for name in _NAMESPACES if theirs[name] != os.readlink(f"/proc/self/ns/{name}")]
    return {"ownNamespaces": own, **seen}


def containment_problem(receipt: Any, *, network: bool) -> str:
    """Return why a receipt does not show the containment that the lock asks for, or "" if it does."""
    if not (isinstance(receipt, dict) and isinstance(receipt.get("ownNamespaces"), list)):
        return "there is no receipt of its containment"
    required = [name for name in _NAMESPACES if not (network and name == "net")]
    shared = [name for name in required if name not in receipt["ownNamespaces"]]
    if shared:
        return f"it shared the host's {', '.join(shared)} namespace"
    if receipt.get("readableSecrets") != 0:
        return "it could read the oracle, the lock or the key; move them out of the system's and PATH's folders"
    if receipt.get("rootReadOnly") is not True or receipt.get("capabilities") is not False:
        return "it could write to the system, or had capabilities"
    return ""
