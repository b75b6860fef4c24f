"""Time one guard as five launchers start it, into a store as the catalog `launchers`.

The launchers are those on PATH. Put real programs there: a version manager's shim would be timed with them.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from context_report import ContextReportError, UnavailableError, measure_catalog, open_store

HERE = Path(__file__).parent
CATALOG = "launchers"
SAMPLES = 50
PROGRAMS = ("sh", "python3", "node", "npx", "uv")


def find_programs() -> dict[str, Path]:
    """Find each launcher on PATH, or raise `UnavailableError`."""
    found = {name: Path(path) for name in PROGRAMS if (path := shutil.which(name))}
    if missing := [name for name in PROGRAMS if name not in found]:
        raise UnavailableError(
            f"not on PATH: {', '.join(missing)}. All five launchers are needed; nothing was measured."
        )
    if shims := [str(path) for path in found.values() if path.parent.name == "shims"]:
        raise UnavailableError(f"a shim would be timed too: {', '.join(shims)}. Put the real programs first on PATH.")
    return found


def version(program: Path) -> str:
    """Dash cannot say its version, so its package is asked where there is dpkg."""
    real = program.resolve().name
    for command in ([os.fspath(program), "--version"], ["dpkg-query", "--show", real]):
        if shutil.which(command[0]):
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
            if done.returncode == 0 and done.stdout.strip():
                return " ".join(done.stdout.strip().splitlines()[0].split())
    return f"{real}, version unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE / "store", help="the store (default: the committed one)")
    out = parser.parse_args().out
    versions = "".join(f"{name}: {version(path)}\n" for name, path in find_programs().items())
    print(versions, flush=True)
    result = measure_catalog(HERE / CATALOG, out=out, name=CATALOG, n=SAMPLES, jobs=1, force=True)
    (out / "catalogs" / CATALOG / "versions.txt").write_text(versions)

    tables = open_store(out)
    rows, latency = (table[table["catalog"].isin([CATALOG])] for table in (tables.rows(), tables.latency()))
    timed = latency[latency["scope"].isin(["hook"]) & latency["p50"].notna()].sort_values("p50")
    decided = rows[rows["attribute"].isin(["decision"]) & rows["result"].isin(["PASSED"])]
    if unfit := {entry["name"] for entry in result.entries} - (set(timed["subject"]) & set(decided["subject"])):
        sys.exit(
            f"error: not timed, or not deciding as the cases say: {', '.join(sorted(unfit))}. "
            f"`context-report table {out}` says why."
        )
    print(timed[["subject", "n", "p50", "p95"]].round(1).to_string(index=False))
    if cut := sorted(timed[timed["n"] < SAMPLES]["subject"]):
        sys.exit(f"error: time ran out before {SAMPLES} samples of {', '.join(cut)}. Run again on a quiet machine.")


if __name__ == "__main__":
    try:
        main()
    except ContextReportError as error:
        sys.exit(f"error: {error}")
