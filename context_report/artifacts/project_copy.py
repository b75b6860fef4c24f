"""Chooses the files of a project that go into the sandbox. A small project goes whole."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from context_report.artifacts.builder import ArtifactBuilder
from context_report.artifacts.components import Launch
from context_report.artifacts.encoding import decode
from context_report.artifacts.project_locations import client_folders
from context_report.artifacts.source import Source

MOST_FILES = 300
"""How many files are copied besides those that the configuration is seen to need."""

_BYTES_OF_A_FILE = 1 << 16
_MOST_SCRIPTS = 200
_PATH = re.compile(r"[\w@.-]+(?:/[\w@.-]+)*")


def project_files_to_ship(builder: ArtifactBuilder, launches: Sequence[Launch]) -> list[str]:
    """Return the configuration, the scripts that it starts, what those name, and as much else as is cheap to copy.

    The unit is an entry at the project's top, so that a script finds its neighbours and what it imports.
    """
    source = builder.source
    weights = _weights(source)
    if weights.total() <= MOST_FILES:
        return ["."]
    scripts = [launch.shipped_script.path for launch in launches if launch.shipped_script]
    needed = {*client_folders(builder.profile), *(_top(path) for path in scripts if path)}
    needed |= _named(source, launches, [path for path in scripts if path])
    needed.update(name for name in weights if source.status(name) == "file" and weights[name] <= MOST_FILES // 10)
    left = MOST_FILES
    for name, weight in sorted(weights.items(), key=lambda item: (item[1], item[0])):
        if name not in needed and weight <= left:
            needed.add(name)
            left -= weight
    shipped = needed.intersection(weights)
    read = [*builder.checked, *(component.place.path for component in builder.prose)]
    links = [entry.path for entry in source.tree.entries if entry.type == "link" and _top(entry.path) in shipped]
    for path in (*read, *links):
        real = source.real(path)
        if real.is_relative_to(source.folder) and real != source.folder:
            forms = (path, real.relative_to(source.folder).as_posix())
            shipped.update(form for form in forms if _top(form) not in shipped)
    return sorted(shipped)


def _weights(source: Source) -> Counter[str]:
    """Return the cost of copying each entry at the top, in small files."""
    weights: Counter[str] = Counter()
    for entry in source.tree.entries:
        weights[_top(entry.path)] += 1 + source.size(entry.path) // _BYTES_OF_A_FILE
    return weights


def _named(source: Source, launches: Sequence[Launch], scripts: Sequence[str]) -> set[str]:
    """Return the words that may name an entry at the top, in the commands and in their scripts.

    A package manager's command starts what `package.json` says, so that counts as a script too.
    """
    texts = [word for launch in launches for word in (*launch.words, launch.cwd)]
    if any(posixpath.basename(launch.program) in ("npm", "pnpm", "yarn", "bun") for launch in launches):
        scripts = [*scripts, "package.json"]
    for path in list(dict.fromkeys(scripts))[:_MOST_SCRIPTS]:
        if source.status(path) == "file":
            texts.append(decode(source.read(path, head=1 << 20)))
    steps = {step for text in texts for path in _PATH.findall(text) for step in path.split("/")}
    return steps | {step.partition(".")[0] for step in steps}


def _top(path: str) -> str:
    return path.partition("/")[0]
