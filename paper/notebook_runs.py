"""Runs one notebook in this Python, with no port and none of the user's Jupyter settings, and compares notebooks."""

import hashlib
import io
import json
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from PIL import Image


def run_notebook(path: Path, out: Path, env: Mapping[str, str]) -> str | None:
    """Write the notebook with its new outputs into the folder `out`, or return what went wrong."""
    notebook = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
    metadata = dict(notebook.metadata)
    with TemporaryDirectory() as home:
        own = KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(kernel_spec_manager=own, transport="ipc", ip=f"{home}/kernel")
        client = NotebookClient(notebook, km=manager, startup_timeout=300, record_timing=False)
        try:
            client.execute(cwd=str(path.parent), env={**env, "IPYTHONDIR": home}, cleanup_kc=True)
        except CellExecutionError as error:
            return f"{path}: {error.ename}: {error.evalue}"
    # The kernel's version and its notices, such as that a font cache is being built, belong to one machine.
    notebook.metadata = metadata
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    text = nbformat.writes(notebook)  # type: ignore[no-untyped-call]
    (out / path.name).write_text(f"{text}\n", encoding="utf-8", newline="\n")
    return None


def notebook_content(path: Path) -> Any:
    """Return a notebook with a digest of each picture's pixels, since PNG compressors differ by processor."""
    return json.loads(path.read_bytes(), object_hook=_with_pixels)


def _with_pixels(fields: dict[str, Any]) -> dict[str, Any]:
    if "image/png" not in fields:
        return fields
    with Image.open(io.BytesIO(b64decode(fields["image/png"]))) as picture:
        return fields | {"image/png": hashlib.sha256(picture.tobytes()).hexdigest()}
