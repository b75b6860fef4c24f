"""Turns an import of a library that is not installed, anywhere in this package, into an error with the install line."""

import sys
from types import FrameType

from context_report._util.errors import UnavailableError

EXTRAS = {
    "dask": ("distributed",),
    "tokenizers": ("tiktoken", "tokenizers", "huggingface_hub"),
    "local": ("torch", "transformers"),
    "inspect": ("inspect_ai",),
    "openai": ("openai",),
}
"""The modules that each extra brings. Every other library comes with the full install."""

_LIGHT_FOLDER = "/packaging/core"
_IMPORT_MACHINERY = ("importlib", "importlib._bootstrap", "_frozen_importlib")


class MissingPackageError(UnavailableError, ModuleNotFoundError):
    """A library that the light install leaves out, or that an extra brings, is needed and is not installed."""


class LastFinder:
    """An import finder that stands after all others, and so is asked only for modules that are not installed.

    It answers only imports in this package. Anyone else's fail as they would without it.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        """Raise `MissingPackageError` if this package is the one that imports the library `name`."""
        is_library = path is None and name not in sys.stdlib_module_names
        if is_library and _importer(sys._getframe(1)).startswith("context_report."):
            extra = next((extra for extra, modules in EXTRAS.items() if name in modules), None)
            origin = f"the `{extra}` extra" if extra else "the full install"
            raise MissingPackageError(
                f"this needs {name}, which comes with {origin}. {install_advice(extra)}", name=name
            )


def _importer(frame: FrameType) -> str:
    """Return the name of the module whose import led to a frame."""
    while frame.f_back and frame.f_globals.get("__name__") in _IMPORT_MACHINERY:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def install_advice(extra: str | None = None) -> str:
    """Say how to add an extra, or else the full install, to this environment, from where this package came from."""
    import json
    from importlib.metadata import distributions
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    installed = next(iter(distributions(name="context-report")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    installer = (installed and installed.read_text("INSTALLER")) or "pip"
    if installer.strip() == "uv":
        command = f'uv pip install --python "{sys.executable}"'
    else:
        command = f'"{sys.executable}" -m pip install'
    suffix = f"[{extra}]" if extra else ""
    if "dir_info" in origin:
        clone = url2pathname(urlsplit(origin["url"]).path.rstrip("/").removesuffix(_LIGHT_FOLDER))
        return f'Run: {command} "{clone}{suffix}"'
    if "vcs_info" in origin and not extra:
        return f'Run: {command} "git+{origin["url"]}@{origin["vcs_info"]["commit_id"]}"'
    return f'In a clone, run: {command} ".{suffix}"'
