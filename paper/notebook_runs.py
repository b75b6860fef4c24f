"""Running one notebook in this Python, with no port and none of the user's Jupyter settings."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError


def run_notebook(path: Path, env: Mapping[str, str]) -> str | None:
    """What went wrong, if anything."""
    notebook = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
    with TemporaryDirectory() as home:
        own = KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(kernel_spec_manager=own, transport="ipc", ip=f"{home}/kernel")
        client = NotebookClient(notebook, km=manager, startup_timeout=300)
        try:
            client.execute(cwd=str(path.parent), env={**env, "IPYTHONDIR": home}, cleanup_kc=True)
        except CellExecutionError as error:
            return f"{path}: {error.ename}: {error.evalue}"
    return None
