"""Run every notebook on the committed store, and write them, the figures and the paper. With --check, only compare."""

import argparse
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from notebook_runs import notebook_content, run_notebook
from typesetting import as_html, as_markdown

from context_report.sandbox import isolation_problem

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
STORE = ROOT / "measurements/store"


def store_digest() -> str:
    """Return a digest of the names and contents of the store's files, hidden ones aside."""
    digest = hashlib.sha256()
    names = sorted(file.relative_to(STORE).as_posix() for file in STORE.rglob("*") if file.is_file())
    for name in names:
        if "/." not in f"/{name}":
            digest.update(f"{name}\0{hashlib.sha256((STORE / name).read_bytes()).hexdigest()}\n".encode())
    return digest.hexdigest()


def notebooks_to_run() -> list[Path]:
    """Return the notebooks. The tutorial runs a guard, so without a sandbox it keeps the outputs that it has."""
    notebooks = sorted(ROOT.glob("notebooks/*.ipynb"))
    if isolation_problem() is None:
        return notebooks
    print("The tutorial is not run again, because there is no sandbox here.", file=sys.stderr)
    return [notebook for notebook in notebooks if notebook.stem != "tutorial"]


def build(out: Path) -> None:
    """Fill `out` with the folders `notebooks`, `figures` and `paper`."""
    claims, notebooks, paper = out / "claims", out / "notebooks", out / "paper"
    for folder in (claims, notebooks, paper):
        folder.mkdir()
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("CONTEXT_", "PLAN_AUDITOR"))}
    settings |= {"CONTEXT_REPORT_FIGURES": str(out / "figures"), "CONTEXT_REPORT_CLAIMS": str(claims)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(filter(None, pool.map(partial(run_notebook, out=notebooks, env=settings), notebooks_to_run())))
    if failures:
        sys.exit("\n".join(failures))
    by_id = {file.stem: json.loads(file.read_bytes()) for file in sorted(claims.iterdir())}
    results = {"store": store_digest(), "claims": by_id}
    (paper / "results.json").write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8", newline="\n")
    text = as_markdown(results)
    (paper / "paper.md").write_text(text, encoding="utf-8", newline="\n")
    (paper / "paper.html").write_text(as_html(text, paper), encoding="utf-8", newline="\n")


def stale(built: Path, root: Path) -> Iterator[Path]:
    """The files that differ, are missing or are left over. A PNG goes by its SVG: compressors differ by processor."""
    pictures = ("figures/*.svg", "figures/*.png")
    files = {file.relative_to(folder) for folder in (built, root) for each in pictures for file in folder.glob(each)}
    files |= {file.relative_to(built) for each in ("paper/*", "notebooks/*") for file in built.glob(each)}
    for name in sorted(files):
        source = name.with_suffix(".svg") if name.suffix == ".png" else name
        read = notebook_content if name.suffix == ".ipynb" else Path.read_bytes
        present = all((folder / each).is_file() for folder in (built, root) for each in (name, source))
        if not present or read(built / source) != read(root / source):
            yield name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if anything is stale")
    check = parser.parse_args().check
    with TemporaryDirectory() as scratch:
        built = Path(scratch)
        build(built)
        names = list(stale(built, ROOT))
        if check and names:
            sys.exit(f"stale: {', '.join(map(str, names))}. Run `make paper`, and commit what it changes.")
        for name in names:
            (ROOT / name).parent.mkdir(exist_ok=True)
            (ROOT / name).unlink(missing_ok=True)
            if (built / name).exists():
                shutil.copyfile(built / name, ROOT / name)
        claims = json.loads((built / "paper/results.json").read_text(encoding="utf-8"))["claims"]
    print(f"Changed: {', '.join(map(str, names))}." if names else "The notebooks, figures and paper are up to date.")
    broken = [id for id, claim in claims.items() if not claim["holds"]]
    if broken:
        print(f"The store does not bear out these claims, so the audit will fail: {', '.join(broken)}.")


if __name__ == "__main__":
    main()
