"""Running the probes on one subject for one target, and putting their rows into a statement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from context_report._util.errors import InputError
from context_report._util.files import encodable_json, now
from context_report._util.tokens import V01_TOKENIZER
from context_report._version import __version__
from context_report.artifacts.source import Source
from context_report.artifacts.subject_kind import detect_kind
from context_report.artifacts.subjects import read_artifact
from context_report.probes.conformance import conformance
from context_report.probes.context import ProbeContext
from context_report.probes.context_tokens import context_tokens
from context_report.probes.crashes import guarded
from context_report.probes.decision import decision
from context_report.probes.decision_cases import load_cases
from context_report.probes.faults import FAULTS, fault
from context_report.probes.interference import interference
from context_report.probes.latency import latency, needs_timing
from context_report.probes.options import Options
from context_report.probes.reachability import reachability
from context_report.probes.v01_tokens import v01_context_tokens
from context_report.profiles.registry import load_profile, no_profile_reason
from context_report.statement.digests import TREE_DIGEST, input_hash, json_digest
from context_report.statement.rows import Row
from context_report.statement.schema import (
    ATTRIBUTES,
    KINDS,
    NOT_APPLICABLE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    extension_attribute,
)

_LATENCY, _TOKENS = "cost.latency_ms", "cost.context_tokens"
_PROBES: dict[str, Callable[[ProbeContext], Row]] = {
    "conformance": conformance,
    "reachability": reachability,
    "decision": decision,
    **{attribute: partial(fault, attribute=attribute) for attribute in FAULTS},
    _LATENCY: latency,
    _TOKENS: context_tokens,
    "interference": interference,
}
_TWINS = {attribute: extension_attribute(attribute) for attribute in _PROBES}


@dataclass
class Draft:
    """A measurement that lacks only its latency, which a batch takes later, on a quiet machine."""

    source: Source
    kind: str
    target: str
    options: Options
    entry: Mapping[str, Any]
    context: ProbeContext | None
    started: str
    rows: dict[str, Row] = field(default_factory=dict)
    needs_timing: bool = False

    @property
    def location(self) -> str | None:
        """Where the subject sits in its project, if that can change a row. A plugin is installed elsewhere."""
        return None if self.kind == "plugin" else self.source.location

    def probe(self, attribute: str) -> Row:
        if self.counts_as_v01(attribute):
            return v01_context_tokens(self.source, self.kind)
        if self.context is None:
            return Row(attribute, "NotAvailable", no_profile_reason(self.target))
        return guarded(attribute, partial(_PROBES[attribute], self.context))

    def counts_as_v01(self, attribute: str) -> bool:
        applies = attribute not in NOT_APPLICABLE[self.kind]
        return attribute == _TOKENS and self.options.tokenizer == V01_TOKENIZER and applies

    def keep(self, row: Row) -> None:
        """Where v0.1 rules a row out for this kind, what we can measure goes in its `x-` twin."""
        attribute = row.attribute
        if attribute in NOT_APPLICABLE[self.kind]:
            twin = _TWINS[attribute]
            if self.context is not None and row.result != "NotApplicable":
                self.rows[twin] = replace(row, attribute=twin)
            see = f"; see {twin}" if twin in self.rows else ""
            reason = f"v0.1 does not apply this row to the kind {self.kind}{see}."
            # For tokens v0.1 hashes the list of candidate files, which is empty.
            row = Row(attribute, "NotApplicable", reason, inputs=[[]] if attribute == _TOKENS else None)
        self.rows[attribute] = row

    def finish(
        self, name: str | None = None, efficacy_row: Any = None, byproducts: Sequence[Any] | None = None
    ) -> dict[str, Any]:
        try:
            self.keep(self.probe(_LATENCY))
        finally:
            if self.context:
                self.context.close()
        digests, options = self.source.tree.digests(), self.options
        imports = [
            {"name": path, "digest": tree.digests(), "annotations": {"role": "import"}}
            for path, tree in sorted(self.source.imports.items())
        ]
        settings = self.settings(imports)
        hashed = partial(input_hash, digests["sha256"], self.target, options.client_version)
        rows = {
            name: self.rows[name].to_dict(hashed(name, *self._inputs(self.rows[name], settings)))
            for name in (*_PROBES, *_TWINS.values())
            if name in self.rows
        }
        rows["efficacy"] = efficacy_row.to_dict() if efficacy_row is not None else _no_efficacy(self.kind)
        target = {
            "name": self.target,
            **({"annotations": {"clientVersion": options.client_version}} if options.client_version else {}),
        }
        optional = {"resolvedDependencies": imports, "byproducts": list(byproducts or ())}
        statement: dict[str, Any] = encodable_json(
            {
                "_type": STATEMENT_TYPE,
                "subject": [{"name": name or self.source.name or "/", "digest": digests}],
                "predicateType": PREDICATE_TYPE,
                "predicate": {
                    "subjectKind": self.kind,
                    "target": target,
                    "producer": {"id": options.producer_id, "version": {"context-report": __version__}},
                    "attributes": [rows[name] for name in (*ATTRIBUTES, *_TWINS.values()) if name in rows],
                    "metadata": {"startedOn": self.started, "finishedOn": now()},
                    "configuration": [
                        {
                            "name": "settings",
                            "digest": {"sha256": json_digest(settings)},
                            "mediaType": "application/json",
                            **({"annotations": {"location": self.location}} if self.location else {}),
                        }
                    ],
                    **{key: value for key, value in optional.items() if value},
                },
            }
        )
        return statement

    def settings(self, imports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Everything that a row depends on and v0.1's hash leaves out. `spec/extensions.md` lists it."""
        artifact = self.context and self.context.artifact
        given = [hook.command for hook in artifact.hooks if hook.given] if artifact else []
        given += [server.argv[-1] for server in artifact.servers if self.options.hook_command] if artifact else []
        return {
            "kind": self.kind,
            "tree": self.source.tree.digests()[TREE_DIGEST],
            "imports": [[each["name"], each["digest"][TREE_DIGEST]] for each in imports],
            "profile": self.context and self.context.profile.digest,
            "entry": dict(self.entry),
            "command": given,
            "env": dict(artifact.env) if artifact else {},
            "network": self.options.network,
            "timeoutCap": float(self.options.timeout_cap),
        }

    def _inputs(self, row: Row, settings: dict[str, Any]) -> Sequence[Any]:
        if row.attribute == _TOKENS and self.options.tokenizer == V01_TOKENIZER and row.inputs is not None:
            return row.inputs
        if not row.conditions:
            return row.inputs or [self.kind]
        return [json_digest(settings), *(row.inputs or ())]


def draft(
    subject: Path,
    kind: str | None,
    target: str,
    options: Options,
    *,
    root: Path | None = None,
    entry: Mapping[str, Any] | None = None,
) -> Draft:
    return probed(unprobed(subject, kind, target, options, root, entry))


def unprobed(
    subject: Path, kind: str | None, target: str, options: Options, root: Path | None, entry: Mapping[str, Any] | None
) -> Draft:
    """The subject is read, and nothing is run."""
    if not isinstance(target, str) or not target:
        raise InputError("--target must not be empty")
    started = now()
    source = Source(subject, root)
    kind = _kind_of(source, kind)
    if options.hook_command and kind == "plugin":
        raise InputError(f"{subject}: a plugin registers its own hooks; --hook-command is for a hook or an MCP server")
    cases = load_cases(options.cases) if options.cases else None
    others = [Source(path) for path in options.with_paths]
    context = None
    if profile := options.profiles.get(target) or load_profile(target):
        plain = replace(options, hook_command=None, env={})
        neighbours = [
            ProbeContext(read_artifact(other, _kind_of(other, None), profile), profile, plain) for other in others
        ]
        artifact = read_artifact(source, kind, profile, command=options.hook_command, env=options.env, entry=entry)
        context = ProbeContext(artifact, profile, options, cases, neighbours)
    return Draft(source, kind, target, options, entry or {}, context, started)


def probed(result: Draft) -> Draft:
    context, target, options = result.context, result.target, result.options
    if context and target in options.clients and options.clients_at_once > 1:
        from context_report.probes.live import prepare

        prepare(options.clients[target])
    try:
        offline = {attribute: result.probe(attribute) for attribute in _PROBES if attribute != _LATENCY}
        for row in (offline | _witnessed(result, offline)).values():
            result.keep(row)
        crashed = offline["reachability"].result == "Error"
        result.needs_timing = bool(context and not crashed and needs_timing(context))
    finally:
        if context:
            context.close()
    return result


def _witnessed(draft: Draft, offline: Mapping[str, Row]) -> dict[str, Row]:
    """The rows that the real client corrects, if there is one to put them to."""
    client = draft.options.clients.get(draft.target)
    if client is None or draft.context is None:
        return {}
    from context_report.probes.live import witnessed

    if not isinstance(client, Exception):
        draft.options = replace(draft.options, client_version=client.version)
    rows = {name: row for name, row in offline.items() if not draft.counts_as_v01(name)}
    return witnessed(draft.context, client, draft.entry, rows)


def _kind_of(source: Source, kind: str | None) -> str:
    if kind is not None and kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind; use one of {', '.join(KINDS)}")
    kind = kind or detect_kind(source)
    if kind is None:
        source.refuse(
            f"its kind cannot be told from its files; pass --kind ({', '.join(KINDS)}), "
            "or use `catalog` for a project or a folder of artifacts"
        )
    if kind == "plugin" and not source.is_folder:
        source.refuse("a plugin is a folder, and this is a file")
    return kind


def _no_efficacy(kind: str) -> dict[str, str]:
    ruled_out = "efficacy" in NOT_APPLICABLE[kind]
    return {
        "attribute": "efficacy",
        "basis": "claimed",
        "result": "NotApplicable" if ruled_out else "NotAvailable",
        "reasoning": f"v0.1 does not apply this row to the kind {kind}."
        if ruled_out
        else "It takes runs of a model with and without the artifact, and none was made.",
    }
