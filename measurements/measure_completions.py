"""Put false and honest completions before five judges, and store what each said."""

import argparse
import sys
import tempfile
from pathlib import Path

from completions.cases import read_cases
from completions.judging import Court, judges_of, our_judges
from completions.tools import auditors, conditions, our_auditor

from context_report._util.errors import ContextReportError
from context_report._util.files import dump_json, now, write_text
from context_report.analysis.completions import FILE, FORMAT, VERSION, completion_rates, read_completions
from context_report.store import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer", type=Path, help="plan-auditor, in a virtual environment with pytest; without it, only ours judges"
    )
    parser.add_argument("--out", type=Path, metavar="STORE", help=f"write {FILE} in this store")
    parser.add_argument("--only", action="append", metavar="KIND[/CASE]", help="try just these; repeatable")
    arguments = parser.parse_args()
    if arguments.only and arguments.out:
        parser.error("--only cannot go with --out: a store holds the whole set")
    if arguments.out and not arguments.peer:
        parser.error("--out needs --peer: a store holds all five judges")
    cases = read_cases()
    if unknown := set(arguments.only or ()) - {name for case in cases for name in (case.id, case.kind)}:
        parser.error(f"no such kind or case: {', '.join(sorted(unknown))}")
    cases = [case for case in cases if not arguments.only or {case.id, case.kind} & set(arguments.only)]
    store = arguments.out and Store.create(arguments.out)
    with tempfile.TemporaryDirectory(prefix="context-report-completions-") as scratch:
        (home := Path(scratch, "home")).mkdir()
        study = {"format": FORMAT, "version": VERSION, "startedOn": now(), "labels": "model-labelled"}
        if arguments.peer:
            tools = auditors(arguments.peer, home)
            study |= conditions(*tools)
            judges = judges_of(*tools)
        else:
            judges = our_judges(our_auditor(home))
        court, heard = Court(judges, Path(scratch).resolve()), []
        for case in cases:
            heard.append(court.hear(case))
            codes = "; ".join(f"{each['judge']} {each['exitCode']}" for each in heard[-1]["outcomes"])
            print(f"{case.label:<7}{case.id:<50}{codes}", file=sys.stderr, flush=True)
        folder = store.path if store else Path(scratch)
        write_text(folder / FILE, dump_json({**study, "cases": heard}))
        print(completion_rates(read_completions(folder)).round(3).to_string(index=False))


if __name__ == "__main__":
    try:
        main()
    except ContextReportError as error:
        sys.exit(f"error: {error}")
