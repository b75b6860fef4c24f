"""The probes that make a statement's rows: the built-in ones, then those that installed packages add."""

from __future__ import annotations

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from context_report._util.tokens import V01_TOKENIZER
from context_report.statement.schema import ATTRIBUTES, extension_attribute

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from context_report.probes.context import ProbeContext
    from context_report.statement.model import Row

ENTRY_POINT_GROUP = "context_report.probes"
GUARD = "x-guard"
"""The one built-in row that a statement has only where it applies."""

_EXTENSION_ATTRIBUTE = r"x-[a-z0-9][a-z0-9._-]*"
_RESERVED_ATTRIBUTES = {"x-trigger", GUARD, *map(extension_attribute, ATTRIBUTES)}

log = logging.getLogger("context_report")


@dataclass(frozen=True)
class Probe:
    """A function that measures one row, and what is needed to run it and to compare its results."""

    attribute: str
    """The row's name. That of another package's probe starts with `x-`."""
    measure: Callable[[ProbeContext], Row]
    method_version: int = 1
    """Raise it whenever the same artifact would give other facts than before."""
    timed: bool = False
    """Whether it measures time, so that a catalog must run it last, with nothing else running."""
    package: str | None = None
    """The name and version of the package that added it, which the registry fills in. None for a built-in probe."""

    def version_with(self, tokenizer: str | None) -> int:
        """Return the version of the method that is used with this tokenizer. v0.1's count of tokens never changes."""
        counts_as_v01 = self.attribute == "cost.context_tokens" and tokenizer == V01_TOKENIZER
        return 1 if counts_as_v01 else self.method_version


def _imported_on_use(name: str, *arguments: str) -> Callable[[ProbeContext], Row]:
    """Return a built-in `module.function`. An unchanged catalog lists the probes, and should not pay to import them."""
    module, _, function = name.partition(".")

    def measure(context: ProbeContext) -> Row:
        row: Row = getattr(import_module(f"{__package__}.{module}"), function)(context, *arguments)
        return row

    return measure


BUILT_IN = {
    probe.attribute: probe
    for probe in (
        Probe("conformance", _imported_on_use("conformance.conformance"), method_version=2),
        Probe("reachability", _imported_on_use("reachability.reachability"), method_version=2),
        Probe("decision", _imported_on_use("decision.decision"), method_version=2),
        Probe("fault.scriptMissing", _imported_on_use("faults.fault", "fault.scriptMissing"), method_version=2),
        Probe(
            "fault.interpreterMissing", _imported_on_use("faults.fault", "fault.interpreterMissing"), method_version=2
        ),
        Probe("fault.timeout", _imported_on_use("faults.fault", "fault.timeout"), method_version=2),
        Probe("fault.malformedOutput", _imported_on_use("faults.fault", "fault.malformedOutput"), method_version=2),
        Probe("cost.latency_ms", _imported_on_use("latency.latency"), method_version=2, timed=True),
        Probe("cost.context_tokens", _imported_on_use("context_tokens.context_tokens"), method_version=2),
        Probe("interference", _imported_on_use("interference.interference"), method_version=2),
        Probe(GUARD, _imported_on_use("guard.guard")),
    )
}


def registered_probes() -> tuple[Probe, ...]:
    """Return the built-in probes in the order of their rows, then those of other packages by attribute."""
    return (*BUILT_IN.values(), *installed_probes())


@cache
def installed_probes() -> tuple[Probe, ...]:
    """Load the probes of the entry point group, once. One that cannot be used is left out with a warning."""
    probes: dict[str, Probe] = {}
    for entry_point in _entry_points():
        try:
            probe = _load(entry_point)
            if probe.attribute in probes:
                raise ValueError(f"{probes[probe.attribute].package} already adds the row {probe.attribute}")
        except (Exception, SystemExit) as error:
            log.debug("loading %s failed", entry_point.value, exc_info=True)
            cause = f"{type(error).__name__}: {error}"
            log.warning("The probe %s (%s) is left out: %s", entry_point.name, entry_point.value, cause)
        else:
            probes[probe.attribute] = probe
    return tuple(probes[attribute] for attribute in sorted(probes))


def _load(entry_point: EntryPoint) -> Probe:
    """Return the probe that an entry point names. A plain function measures the row of the entry point's name."""
    loaded = entry_point.load()
    probe = loaded if isinstance(loaded, Probe) else Probe(entry_point.name, loaded)
    if not callable(probe.measure):
        raise TypeError("it must be a Probe, or a function from a ProbeContext to a Row")
    if not re.fullmatch(_EXTENSION_ATTRIBUTE, probe.attribute):
        raise ValueError(f"{probe.attribute!r} must be `x-` followed by lower-case letters, digits, `.`, `_` or `-`")
    if probe.attribute in _RESERVED_ATTRIBUTES:
        raise ValueError(f"{probe.attribute} is one of context-report's own rows")
    if type(probe.method_version) is not int or probe.method_version < 1:
        raise ValueError("its method_version must be a whole number of at least 1")
    owner = entry_point.dist
    return replace(probe, package=f"{owner.name} {owner.version}" if owner else entry_point.module)


def _entry_points() -> list[EntryPoint]:
    if not _group_may_be_declared():
        return []
    from importlib.metadata import entry_points

    try:
        return sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: (each.name, each.value))
    except Exception as error:  # One damaged `entry_points.txt`, of any package, fails the whole look-up.
        log.warning("Other packages' probes are left out, because their entry points cannot be read: %s", error)
        return []


def _group_may_be_declared() -> bool:
    """Look for the group's name in installed packages' metadata. `importlib.metadata` takes 20 times as long."""
    if sum(hasattr(finder, "find_distributions") for finder in sys.meta_path) > 1:
        return True  # An import hook knows of packages that are not on the path.
    if any(map(os.path.isfile, sys.path)):
        return True  # So may a zip file.
    for path in _entry_point_files():
        with suppress(OSError), open(path, "rb") as file:
            if ENTRY_POINT_GROUP.encode() in file.read():
                return True
    return False


def _entry_point_files() -> Iterator[str]:
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.lower().endswith((".dist-info", "egg-info")):
                    yield os.path.join(folder, name, "entry_points.txt")
