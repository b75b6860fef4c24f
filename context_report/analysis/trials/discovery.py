"""Finds the results in a file or a folder, and tells which tool wrote each."""

import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import read_json
from context_report._util.nested import dig
from context_report.analysis.trials.harbor import is_harbor_trial
from context_report.analysis.trials.inspect_logs import is_inspect_log
from context_report.analysis.trials.plugin_eval import is_plugin_eval
from context_report.analysis.trials.sources import SourceFile
from context_report.analysis.trials.table_files import SUFFIXES

log = logging.getLogger("context_report")

_RESULT_NAME = re.compile(r"(result|aggregate-result|benchmark)\.json|\d{4}-\d\d-\d\dT.*\.json")
_NO_RESULTS_IN = (".git", "node_modules", ".venv")


@dataclass
class Found:
    """The files of each tool. Those that had to be parsed to be recognised come with their JSON."""

    tables: list[SourceFile] = field(default_factory=list)
    benchmarks: dict[SourceFile, Any] = field(default_factory=dict)
    gradings: list[SourceFile] = field(default_factory=list)
    harbor: dict[SourceFile, Any] = field(default_factory=dict)
    inspect: list[SourceFile] = field(default_factory=list)
    plugin_evals: dict[SourceFile, Any] = field(default_factory=dict)
    record_lists: dict[SourceFile, Any] = field(default_factory=dict)


def find_results(path: Path, store: Path) -> Found:
    """Look at one file, or at all that lie under a folder and outside the store."""
    root, found = Path(os.path.abspath(path)), Found()
    if root.is_file():
        _add(found, SourceFile(root, root))
        return found
    if not root.is_dir():
        raise InputError(f"{path}: no such file or folder")
    for folder, folders, names in os.walk(root):
        skipped = (*_NO_RESULTS_IN, store.name) if Path(folder) == store.parent else _NO_RESULTS_IN
        folders[:] = sorted(name for name in folders if name not in skipped)
        for name in sorted(names):
            file = SourceFile(Path(folder, name), root)
            is_named = name == "grading.json" or _RESULT_NAME.fullmatch(name)
            if (is_named or file.path.suffix.lower() in (".eval", *SUFFIXES)) and file.path.is_file():
                try:
                    _add(found, file)
                except InputError as error:
                    log.warning("Left out %s", error)
    return found


def _add(found: Found, file: SourceFile) -> None:
    suffix = file.path.suffix.lower()
    if file.path.name == "grading.json":
        found.gradings.append(file)
    elif suffix == ".eval":
        found.inspect.append(file)
    elif suffix != ".json":
        found.tables.append(file)
    else:
        _add_json(found, file, read_json(file.path))


def _add_json(found: Found, file: SourceFile, document: Any) -> None:
    is_named = file.path == file.root
    if is_harbor_trial(document):
        found.harbor[file] = document
    elif is_plugin_eval(document):
        found.plugin_evals[file] = document
    elif is_inspect_log(document):
        found.inspect.append(file)
    elif file.path.name == "benchmark.json" or (is_named and dig(document, "runs") is not None):
        found.benchmarks[file] = document
    elif is_named and isinstance(document, list) and all(isinstance(each, dict) for each in document):
        found.record_lists[file] = document
