"""Measure how far a token counter is from o200k_base, document by document, as a Markdown table.

    python measurements/token_accuracy.py [--tokenizer NAME] FOLDER...

Files are grouped by suffix, and `.txt` files by the name of their folder. JSON is measured as written
and minified, and the description of each SKILL.md is also measured alone. Needs the `tokenizers` extra.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from context_report._util.errors import ContextReportError
from context_report._util.tokens import DEFAULT_TOKENIZER, V01_TOKENIZER, load_counter

REFERENCE = "o200k_base"
TOLERANCE = 15
MIN_CHARACTERS = 100
MAX_BYTES = 300_000

SUFFIXES = {
    "Markdown": ".md .mdc",
    "Python": ".py",
    "JavaScript, TypeScript": ".js .mjs .cjs .jsx .ts .tsx",
    "Shell": ".sh .bash .ps1",
    "Other code": ".c .h .cc .cs .css .go .html .java .pm .rb .rs .sql .toml .xml .yaml .yml",
    "JSON": ".json",
}
GROUPS = {suffix: group for group, suffixes in SUFFIXES.items() for suffix in suffixes.split()}


def documents(folders: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield each distinct text under the folders, with its group."""
    seen = set()
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            for group, text in _texts(path):
                if len(text) >= MIN_CHARACTERS and text not in seen:
                    seen.add(text)
                    yield group, text


def _texts(path: Path) -> Iterator[tuple[str, str]]:
    group = path.parent.name if path.suffix == ".txt" else GROUPS.get(path.suffix)
    if group is None or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return
    with suppress(ValueError, yaml.YAMLError):  # What does not parse yields no further text.
        text = path.read_text(encoding="utf-8")
        yield group, text
        if group == "JSON":
            yield "JSON, minified", json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
        elif path.name == "SKILL.md" and text.startswith("---\n"):
            front = yaml.safe_load(text[4:].partition("\n---")[0])
            if isinstance(front, dict) and isinstance(front.get("description"), str):
                yield "Skill descriptions", front["description"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--tokenizer", default=DEFAULT_TOKENIZER)
    arguments = parser.parse_args()
    try:
        count, reference, baseline = map(load_counter, (arguments.tokenizer, REFERENCE, V01_TOKENIZER))
    except ContextReportError as error:
        parser.error(str(error))

    errors: dict[str, list[float]] = defaultdict(list)
    baseline_errors: dict[str, list[float]] = defaultdict(list)
    size, seconds = 0, 0.0
    for group, text in documents(arguments.folders):
        start = time.process_time()
        counted = count(text)
        seconds += time.process_time() - start
        size += len(text.encode("utf-8", "replace"))
        expected = reference(text)
        errors[group].append(100 * (counted / expected - 1))
        baseline_errors[group].append(100 * (baseline(text) / expected - 1))
    if not errors:
        parser.error("the folders hold no documents")

    print(f"| Text | Documents | Median | Lowest | Highest | Beyond {TOLERANCE}% | {V01_TOKENIZER}, median |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for group, found in sorted(errors.items()):
        spread = " | ".join(f"{error:+.1f}%" for error in (statistics.median(found), min(found), max(found)))
        beyond = sum(abs(error) > TOLERANCE for error in found)
        old = statistics.median(baseline_errors[group])
        print(f"| {group} | {len(found)} | {spread} | {beyond} | {old:+.0f}% |")
    print(f"\n{arguments.tokenizer} counted {size / 1e6:.1f} MB in {seconds:.1f} s of CPU time.")


if __name__ == "__main__":
    main()
