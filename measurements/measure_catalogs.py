"""Calibrate the clients, and measure the public catalogs pinned in catalogs.toml into a store."""

import argparse
import json
import posixpath
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from context_report import ContextReportError, calibrate, measure_catalog
from context_report.store import Store

HERE = Path(__file__).parent


def export(pin: dict[str, Any], clones: Path, folder: Path) -> None:
    """Unpack the pinned commit. `git archive` keeps execute bits and links, and leaves out all else."""
    clone = clones / pin["repository"]
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{pin['repository']}.git", clone], check=True)
    command = ["git", "-C", clone, "archive", pin["commit"], *pin.get("export", ())]
    archive = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def has_hooks(statement: Path) -> bool:
    """Say whether a statement lists a hook among its components."""
    rows = {row["attribute"]: row for row in json.loads(statement.read_text())["predicate"]["attributes"]}
    return any(each["kind"] == "hook" for each in rows["reachability"].get("values", {}).get("components", ()))


def measure(pin: dict[str, Any], folder: Path, part: str, store: Path) -> None:
    """Measure one part of a pinned repository into the store."""
    name = posixpath.normpath(f"{pin['repository']}/{part}")
    run = partial(
        measure_catalog,
        folder / part,
        out=store,
        force=True,
        name=name,
        root=folder,
        live=part in pin.get("live", ["."]),
    )
    print(result := run(targets=pin["targets"]))
    hooked = [each["name"] for each in result.entries if "statement" in each and has_hooks(store / each["statement"])]
    for target in pin.get("hooks_also_on", ()):
        print(run(targets=[target], only=hooked))
    Store.open(store).write_origin(name, url=f"https://github.com/{pin['repository']}", commit=pin["commit"], path=part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, required=True, help="where clones are, or are put, as OWNER/NAME")
    parser.add_argument("--out", type=Path, default=HERE / "store", help="the store (default: the committed one)")
    arguments = parser.parse_args()
    pins = tomllib.loads((HERE / "catalogs.toml").read_text())
    for target in pins["calibrate"]:  # This also ends the run early if a client is missing.
        print(calibrate(target, out=arguments.out))
    for pin in pins["catalogs"]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, posixpath.basename(pin["repository"]))
            folder.mkdir()
            export(pin, arguments.clones, folder)
            for part in pin.get("parts", ["."]):
                measure(pin, folder, part, arguments.out)


if __name__ == "__main__":
    try:
        main()
    except (ContextReportError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
