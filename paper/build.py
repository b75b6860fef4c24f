"""Run every notebook on the committed store, and write the figures and the paper. With --check, only compare."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from notebook_runs import run_notebook
from typesetting import as_html, as_markdown

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


def build(out: Path) -> None:
    """Fill `out` with a `figures` and a `paper` folder."""
    (paper := out / "paper").mkdir()
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("CONTEXT_", "PLAN_AUDITOR"))}
    settings["CONTEXT_REPORT_STORE"] = str(ROOT / "measurements/store")
    settings["CONTEXT_REPORT_FIGURES"] = str(out / "figures")
    settings["CONTEXT_REPORT_RESULTS"] = str(paper / "results.json")
    notebooks = [HERE / "results.ipynb", *sorted(ROOT.glob("notebooks/*.ipynb"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(filter(None, pool.map(partial(run_notebook, env=settings), notebooks)))
    if failures:
        sys.exit("\n".join(failures))
    text = as_markdown(json.loads((paper / "results.json").read_text(encoding="utf-8")))
    (paper / "paper.md").write_text(text, encoding="utf-8", newline="\n")
    (paper / "paper.html").write_text(as_html(text, paper), encoding="utf-8", newline="\n")


def stale(built: Path, root: Path) -> Iterator[Path]:
    """The files that differ, are missing or are left over. A PNG goes by its SVG: compressors differ by processor."""
    pictures = ("figures/*.svg", "figures/*.png")
    files = {file.relative_to(folder) for folder in (built, root) for each in pictures for file in folder.glob(each)}
    for name in sorted(files | {file.relative_to(built) for file in built.glob("paper/*")}):
        source = name.with_suffix(".svg") if name.suffix == ".png" else name
        present = all((folder / each).is_file() for folder in (built, root) for each in (name, source))
        if not present or (built / source).read_bytes() != (root / source).read_bytes():
            yield name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if anything is stale")
    check = parser.parse_args().check
    with TemporaryDirectory() as scratch:
        build(built := Path(scratch))
        names = list(stale(built, ROOT))
        if check and names:
            sys.exit(f"stale: {', '.join(map(str, names))}. Run `make paper`, and commit what it changes.")
        for name in names:
            (ROOT / name).parent.mkdir(exist_ok=True)
            (ROOT / name).unlink(missing_ok=True)
            if (built / name).exists():
                shutil.copyfile(built / name, ROOT / name)
        claims = json.loads((built / "paper/results.json").read_text(encoding="utf-8"))["claims"]
    print(f"Changed: {', '.join(map(str, names))}." if names else "The paper and its figures are up to date.")
    if broken := [id for id, claim in claims.items() if not claim["holds"]]:
        print(f"The store does not bear out these claims, so the audit will fail: {', '.join(broken)}.")


if __name__ == "__main__":
    main()
