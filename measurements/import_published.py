"""Turn four published sets of paired results into tidy tables, and import them into the store with their credit."""

import argparse
import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from corpus.pins import clone_of

from context_report import ingest

Row = dict[str, Any]
Reader = Callable[[str], str]
"""Gives the text of a file at the pinned commit."""


def supabase(read: Reader) -> Iterator[Row]:
    """A pass is the best of up to two attempts. The model is named with its agent."""
    for row in json.loads(read("apps/web/src/data/eval-results.json")):
        model = row["experiment"].removesuffix("-no-skills")
        with_skills = model == row["experiment"]
        yield {
            "subject": "supabase",
            "task": row["eval"],
            "model": model,
            "arm": "with" if with_skills else "without",
            "score": int(row["passed"]),
            "fired": bool(row["skills"]["loaded"]) if with_skills and "skills" in row else None,
        }


def appwrite(read: Reader) -> Iterator[Row]:
    """Each task is a question about Appwrite."""
    for arm in ("with", "without"):
        for model in json.loads(read(f"src/data/results-{arm}-skills.json"))["models"]:
            for question in model["questionDetails"]:
                yield {
                    "subject": "appwrite",
                    "task": question["questionId"],
                    "model": model["modelId"],
                    "arm": arm,
                    "score": question["score"],
                    "cost_usd": question.get("cost"),
                }


def dotnet(read: Reader) -> Iterator[Row]:
    """A judge scores each scenario from 0 to 10, in each of many runs. A run that timed out keeps its score."""
    for component in json.loads(read("data/components.json")):
        for run in json.loads(read(f"data/{component}.json"))["entries"]["Quality"]:
            for bench in run["benches"]:
                name = re.fullmatch(r"([^/]+)/(.+) - (Skilled|Vanilla) Quality", bench["name"])
                if name:
                    yield {
                        "subject": f"dotnet/{name[1]}",
                        "task": name[2],
                        "model": run["model"],
                        "arm": "with" if name[3] == "Skilled" else "without",
                        "score": round(bench["value"] / 10, 6),
                        "fired": not bench.get("notActivated") if name[3] == "Skilled" else None,
                    }


def samber(read: Reader) -> Iterator[Row]:
    """Each skill has a Markdown table, in which an eval's line gives the share of its assertions that held."""
    for section in re.split(r"^## `", read("EVALUATIONS.md"), flags=re.MULTILINE)[1:]:
        skill = section.partition("`")[0]
        model = section.partition("**Model:** ")[2].partition("|")[0].strip()
        evals = [line for line in section.splitlines() if re.match(r"\|\s+\| \*\*\d+\.", line)]
        for number, line in enumerate(evals, 1):
            shares = re.findall(r'<span class="[gr]">(\d+)/(\d+)</span>', line)
            for arm, (held, of) in zip(("with", "without"), shares, strict=True):
                score = int(held) / int(of)
                yield {"subject": f"samber/{skill}", "task": number, "model": model, "arm": arm, "score": score}


@dataclass(frozen=True)
class Published:
    repository: str
    commit: str
    licence: str
    rows: Callable[[Reader], Iterator[Row]]


SETS = (
    Published("supabase/evals", "3316c3f6ba8eebfba4fee49299a30525e9bd19f9", "Supabase, Apache-2.0", supabase),
    Published("appwrite/arena", "756facfa2233c9a8404abadbb1d2d8a5fef703e3", "(c) 2026 Appwrite, MIT", appwrite),
    Published(
        "dotnet/skills", "a10747417902b0d0b046f2fb4817a9664174d016", "(c) .NET Foundation and Contributors, MIT", dotnet
    ),
    Published(
        "samber/cc-skills-golang", "053894c088317d7ba2038cffcbf5fd57b5494fa6", "(c) 2026 Samuel Berthe, MIT", samber
    ),
)


def table_of(published: Published, clones: Path) -> pd.DataFrame:
    clone = clone_of(published.repository, clones)

    def read(path: str) -> str:
        return subprocess.check_output(["git", "-C", clone, "show", f"{published.commit}:{path}"], encoding="utf-8")

    return pd.DataFrame(published.rows(read))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, required=True, help="holds each clone as OWNER/NAME; made if need be")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("store"), help="its trials are replaced")
    arguments = parser.parse_args()
    tables = {published: table_of(published, arguments.clones) for published in SETS}
    shutil.rmtree(arguments.out / "trials", ignore_errors=True)
    with TemporaryDirectory() as scratch:
        for published, table in tables.items():
            file = Path(scratch, f"{published.repository.replace('/', '-')}.csv")
            table.to_csv(file, index=False, lineterminator="\n")
            credit = f"{published.licence}: github.com/{published.repository} at {published.commit}"
            print(f"{published.repository}: {ingest(file, arguments.out, credit=credit)}")


if __name__ == "__main__":
    main()
