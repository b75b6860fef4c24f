"""Measure the public catalogs pinned in catalogs.toml into a store."""

import argparse
import posixpath
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from context_report import ContextReportError, measure_catalog

HERE = Path(__file__).parent


def export(pin: dict[str, Any], clones: Path, folder: Path) -> None:
    """Unpack the pinned commit. `git archive` keeps execute bits and links, and leaves out all else."""
    clone = clones / pin["repository"]
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{pin['repository']}.git", clone], check=True)
    command = ["git", "-C", clone, "archive", pin["commit"], *pin.get("export", ())]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, required=True, help="where clones are, or are put, as OWNER/NAME")
    parser.add_argument("--out", type=Path, default=HERE / "store", help="the store (default: the committed one)")
    arguments = parser.parse_args()
    for pin in tomllib.loads((HERE / "catalogs.toml").read_text())["catalogs"]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, posixpath.basename(pin["repository"]))
            folder.mkdir()
            export(pin, arguments.clones, folder)
            for part in pin.get("parts", ["."]):
                name = posixpath.normpath(f"{pin['repository']}/{part}")
                print(measure_catalog(folder / part, out=arguments.out, targets=pin["targets"], name=name, root=folder))


if __name__ == "__main__":
    try:
        main()
    except (ContextReportError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
