"""Runs the probes on one subject for one target, and puts their rows into a statement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import encodable_json, now
from context_report._util.tokens import V01_TOKENIZER
from context_report._version import __version__
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import detect_kind, open_subject
from context_report.artifacts.subjects import read_artifact
from context_report.probes import context_tokens
from context_report.probes.context import ProbeContext
from context_report.probes.crashes import extension_row, row_or_error
from context_report.probes.decision_cases import load_cases
from context_report.probes.latency import needs_timing
from context_report.probes.options import Options
from context_report.probes.registry import BUILT_IN, GUARD, Probe, installed_probes, registered_probes
from context_report.probes.v01_tokens import v01_context_tokens
from context_report.profiles.profile import Profile
from context_report.profiles.registry import load_profile, no_profile_reason
from context_report.statement.digests import TREE_DIGEST, input_hash, json_digest
from context_report.statement.model import (
    FIRST_METHOD_VERSION,
    Conditions,
    Metadata,
    Predicate,
    Producer,
    Resource,
    Row,
    Statement,
    Target,
)
from context_report.statement.records import Record
from context_report.statement.schema import MEASURED_KINDS, NOT_APPLICABLE, PROJECT_KIND, extension_attribute


@dataclass
class Draft:
    """A measurement that lacks only its timed rows, which a catalog takes later, on a quiet machine."""

    source: Source
    kind: str
    target: str
    options: Options
    entry: Mapping[str, Any]
    """The parts of a plugin's marketplace entry that change how it loads."""
    context: ProbeContext | None
    """None if the target has no profile."""
    started: str
    rows: dict[str, Row] = field(default_factory=dict)
    needs_timing: bool = False

    @property
    def location(self) -> str | None:
        """Where the subject sits in its project, if that can change a row. A plugin is installed elsewhere."""
        return None if self.kind == "plugin" else self.source.location

    @property
    def stored_kind(self) -> str:
        """The kind as v0.1 knows it. A project is stored as a plugin, to which every row applies."""
        return "plugin" if self.kind == PROJECT_KIND else self.kind

    def finish(
        self, name: str | None = None, efficacy_row: Any = None, byproducts: Sequence[Any] | None = None
    ) -> dict[str, Any]:
        """Run the timed probes, and return the statement as the JSON object to store."""
        written: dict[str, Any] = encodable_json(self._complete(name, efficacy_row, byproducts).to_dict())
        return written

    def finish_statement(
        self, name: str | None = None, efficacy_row: Any = None, byproducts: Sequence[Any] | None = None
    ) -> Statement:
        """Run the timed probes, and return the typed statement. Its `to_dict()` is what `finish` would return."""
        statement = self._complete(name, efficacy_row, byproducts)
        written = statement.to_dict()
        storable = encodable_json(written)  # This differs if a file's name is not UTF-8.
        return statement if storable == written else Statement.from_dict(storable)

    def settings(self, imports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Return everything that a row depends on and v0.1's hash leaves out. `spec/extensions.md` lists it."""
        commands: list[str] = []
        env: Mapping[str, str] = {}
        if self.context:
            artifact = self.context.artifact
            env = artifact.env
            commands += [hook.command for hook in artifact.hooks if hook.given]
            if self.options.hook_command:
                commands += [server.argv[-1] for server in artifact.servers]
        return {
            "kind": self.kind,
            "tree": self.source.tree.digests()[TREE_DIGEST],
            "imports": [[each["name"], each["digest"][TREE_DIGEST]] for each in imports],
            "profile": self.context.profile.digest if self.context else None,
            "entry": dict(self.entry),
            "command": commands,
            "env": dict(env),
            "network": self.options.network,
            "timeoutCap": float(self.options.timeout_cap),
            **({"prefetch": True} if self.options.prefetch else {}),
        }

    def run_untimed_probes(self) -> None:
        """Make every row that does not measure time: offline, and then in the real client if there is one."""
        if self.context and self.target in self.options.clients and self.options.clients_at_once > 1:
            from context_report.probes.live import start_baseline

            start_baseline(self.options.clients[self.target])
        try:
            offline = {probe.attribute: self._measure(probe) for probe in BUILT_IN.values() if not probe.timed}
            for row in (offline | self._live_rows(offline)).values():
                self._keep(row)
            if self.context and offline["reachability"].result != "Error":
                self.needs_timing = needs_timing(self.context)
            for probe in installed_probes():
                if probe.timed:
                    self.needs_timing = True
                else:
                    self._keep(self._measure(probe))
        finally:
            self._close()

    def _measure(self, probe: Probe) -> Row:
        if self._counts_as_v01(probe.attribute):
            return v01_context_tokens(self.source, self.stored_kind)
        if self.context is None:
            return Row(probe.attribute, "NotAvailable", no_profile_reason(self.target))
        if probe.package is not None:
            return extension_row(probe, self.context)
        return row_or_error(probe.attribute, partial(probe.measure, self.context))

    def _counts_as_v01(self, attribute: str) -> bool:
        applies = attribute not in NOT_APPLICABLE[self.stored_kind]
        return attribute == context_tokens.ATTRIBUTE and self.options.tokenizer == V01_TOKENIZER and applies

    def _live_rows(self, offline: Mapping[str, Row]) -> dict[str, Row]:
        """Return the rows that the real client corrects, if there is a client to ask."""
        client = self.options.clients.get(self.target)
        if client is None or self.context is None:
            return {}
        from context_report.probes.live import live_rows

        if not isinstance(client, Exception):
            self.options = replace(self.options, client_version=client.version)
        rows = {attribute: row for attribute, row in offline.items() if not self._counts_as_v01(attribute)}
        return live_rows(self.context, client, self.entry, rows)

    def _keep(self, row: Row) -> None:
        """Record a row. Where v0.1 rules it out for this kind, what we could measure goes in an `x-` row."""
        attribute = row.attribute
        if attribute == GUARD and (self.context is None or row.result == "NotApplicable"):
            return
        if attribute in NOT_APPLICABLE[self.stored_kind]:
            see = ""
            if self.context is not None and row.result != "NotApplicable":
                extension = extension_attribute(attribute)
                self.rows[extension] = replace(row, attribute=extension)
                see = f"; see {extension}"
            reason = f"v0.1 does not apply this row to the kind {self.kind}{see}."
            row = Row(attribute, "NotApplicable", reason)
            if attribute == context_tokens.ATTRIBUTE:
                # For tokens v0.1 hashes the list of candidate files, which is empty.
                row = replace(row, inputs=[[]])
        self.rows[attribute] = row

    def _close(self) -> None:
        if self.context:
            self.context.close()
            self.context.guard_replay = None  # It holds a function, and a draft may be sent to another process.

    def _complete(self, name: str | None, efficacy_row: Any, byproducts: Sequence[Any] | None) -> Statement:
        try:
            for probe in registered_probes():
                if probe.timed:
                    self._keep(self._measure(probe))
        finally:
            self._close()
        subject = Resource(name=name or self.source.name or "/", digest=self.source.tree.digests())
        if self.kind == PROJECT_KIND:
            subject = replace(subject, annotations={**(subject.annotations or {}), "kind": PROJECT_KIND})
        imports = [
            Resource(name=path, digest=tree.digests(), annotations={"role": "import"})
            for path, tree in sorted(self.source.imports.items())
        ]
        settings_digest = json_digest(self.settings([each.to_dict() for each in imports]))
        settings = Resource(
            name="settings",
            digest={"sha256": settings_digest},
            media_type="application/json",
            annotations=self._settings_annotations() or None,
        )
        efficacy = _no_efficacy(self.stored_kind) if efficacy_row is None else _read_given(Row, efficacy_row.to_dict())
        version = self.options.client_version
        predicate = Predicate(
            subject_kind=self.stored_kind,
            target=Target(name=self.target, annotations={"clientVersion": version} if version else None),
            producer=Producer(id=self.options.producer_id, version={"context-report": __version__}),
            attributes=self._ordered_rows(settings_digest, efficacy),
            metadata=Metadata(started_on=self.started, finished_on=now()),
            configuration=[settings],
            resolved_dependencies=imports or None,
            byproducts=[_read_given(Resource, each) for each in byproducts or ()] or None,
        )
        return Statement(subjects=[subject], predicate=predicate)

    def _settings_annotations(self) -> dict[str, str]:
        """Return what a verifier needs to be told, to read the same files in the same place."""
        annotations = {"location": self.location} if self.location else {}
        if self.options.ignored.choice != "all":
            annotations["files"] = self.options.ignored.choice
        return annotations

    def _ordered_rows(self, settings_digest: str, efficacy: Row) -> list[Row]:
        """Return v0.1's eleven rows, then our `x-` rows, then those of other packages."""
        stamp = partial(self._stamped, self.source.tree.digests()["sha256"], settings_digest)
        standard, extensions = [], []
        for attribute, probe in BUILT_IN.items():
            extension = attribute
            if attribute != GUARD:
                standard.append(stamp(self.rows[attribute], probe))
                extension = extension_attribute(attribute)
            if extension in self.rows:
                extensions.append(stamp(self.rows[extension], probe))
        extensions += [stamp(self.rows[probe.attribute], probe) for probe in installed_probes()]
        return [*standard, efficacy, *extensions]

    def _stamped(self, subject_digest: str, settings_digest: str, row: Row, probe: Probe) -> Row:
        """Return a re-derivable row with its method's version and its `inputHash`."""
        if row.basis != "re-derivable":
            return row
        inputs = list(self._inputs(row, settings_digest))
        version = probe.version_with(self.options.tokenizer)
        if version != FIRST_METHOD_VERSION:
            inputs.append({"methodVersion": version})
        return replace(
            row,
            conditions=replace(row.conditions, method_version=version),
            input_hash=input_hash(subject_digest, self.target, self.options.client_version, row.attribute, *inputs),
        )

    def _inputs(self, row: Row, settings_digest: str) -> Sequence[Any]:
        counted_as_v01 = row.attribute == context_tokens.ATTRIBUTE and self.options.tokenizer == V01_TOKENIZER
        if counted_as_v01 and row.inputs is not None:
            return row.inputs
        never_ran = not row.is_measured and row.conditions == Conditions()
        if never_ran:
            return row.inputs or [self.kind]
        return [settings_digest, *(row.inputs or ())]


def draft(
    subject: Path,
    kind: str | None,
    target: str,
    options: Options,
    *,
    root: Path | None = None,
    entry: Mapping[str, Any] | None = None,
) -> Draft:
    """Read a subject, and make all its rows but the timed ones."""
    return probed(unprobed(subject, kind, target, options, root, entry))


def unprobed(
    subject: Path, kind: str | None, target: str, options: Options, root: Path | None, entry: Mapping[str, Any] | None
) -> Draft:
    """Read a subject into a draft that has no rows yet. Nothing is run."""
    if not isinstance(target, str) or not target:
        raise InputError("--target must not be empty")
    started = now()
    source = open_subject(subject, root, kind, options.ignored)
    profile = options.profiles.get(target) or load_profile(target)
    kind = _kind_of(source, kind, profile)
    if options.hook_command and kind in ("plugin", PROJECT_KIND):
        raise InputError(f"{subject}: a {kind} registers its own hooks; --hook-command is for a hook or an MCP server")
    cases = load_cases(options.cases, profile) if options.cases else None
    others = [open_subject(path, None, None, options.ignored) for path in options.with_paths]
    context = None
    if profile:
        plain = replace(options, hook_command=None, env={})
        neighbours = [
            ProbeContext(read_artifact(other, _kind_of(other, None, profile), profile), profile, plain)
            for other in others
        ]
        artifact = read_artifact(source, kind, profile, command=options.hook_command, env=options.env, entry=entry)
        context = ProbeContext(artifact, profile, options, cases, neighbours)
    return Draft(source, kind, target, options, entry or {}, context, started)


def probed(blank: Draft) -> Draft:
    """Make all of a draft's rows but the timed ones, and return it."""
    blank.run_untimed_probes()
    return blank


def _kind_of(source: Source, kind: str | None, profile: Profile | None) -> str:
    if kind is not None and kind not in MEASURED_KINDS:
        raise InputError(f"{kind!r} is not a kind; use one of {', '.join(MEASURED_KINDS)}")
    kind = kind or detect_kind(source, profile)
    if kind is None:
        source.refuse(
            f"its kind cannot be told from its files; pass --kind ({', '.join(MEASURED_KINDS)}), "
            "or use `catalog` for a folder of artifacts"
        )
    if kind in ("plugin", PROJECT_KIND) and not source.is_folder:
        source.refuse(f"a {kind} is a folder, and this is a file")
    return kind


def _read_given(kind: type[Record], value: Any) -> Any:
    """Read a JSON object that the caller gave. Anything else is passed on as it is, for validation to refuse."""
    return kind.from_dict(value) if isinstance(value, dict) else value


def _no_efficacy(kind: str) -> Row:
    if "efficacy" in NOT_APPLICABLE[kind]:
        return Row("efficacy", "NotApplicable", f"v0.1 does not apply this row to the kind {kind}.", basis="claimed")
    reasoning = "It takes runs of a model with and without the artifact, and none was made."
    return Row("efficacy", "NotAvailable", reasoning, basis="claimed")
