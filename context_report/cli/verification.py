"""The commands that sign a statement, check one, and hold one against a policy."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import context_report
from context_report._util.errors import InputError
from context_report._util.files import dump_json, read_json
from context_report._util.text import one_line
from context_report.cli.output import write_or_print
from context_report.statement.digests import is_within

if TYPE_CHECKING:
    from context_report.verification.verifier import Verification

log = logging.getLogger("context_report")

_SIGNATURES = {
    "verified": "The signature is that of the key.",
    "invalid": "invalid: no signature in it is that key's, over these bytes.",
    "missing": "invalid: a key was given, and the file is not signed.",
    "unchecked": "It is signed, and the signature was not checked (pass --key).",
}
_SUPPLIED = (
    "cases",
    "with_paths",
    "hook_command",
    "profile",
    "client",
    "tokenizer",
    "network",
    "prefetch",
    "timeout_cap",
)


def sign(arguments: Namespace) -> int:
    """Sign a statement, into a DSSE envelope."""
    from context_report.statement.attestations import problems_of
    from context_report.statement.envelopes import read_signed_or_plain

    if arguments.out and is_within(arguments.out, arguments.key):
        raise InputError(f"{arguments.out}: --out would write over the key")
    statement, envelope = read_signed_or_plain(arguments.file)
    if errors := problems_of(statement):
        raise InputError(f"{arguments.file}: not a valid statement, so it is not signed: {errors[0]}")
    write_or_print(dump_json(context_report.sign(envelope or statement, arguments.key)), arguments.out)
    return 0


def verify(arguments: Namespace) -> int:
    """Check a statement's form and signature, that it is about a subject's bytes, and that its rows are true."""
    supplied: dict[str, Any] = {name: getattr(arguments, name) for name in _SUPPLIED}
    supplied["env"] = dict(arguments.env)
    if not arguments.rederive and (arguments.transcripts or any(supplied.values())):
        raise InputError("the inputs of a measurement are of use only with --rederive")
    result = context_report.verify(
        read_json(arguments.file),
        subject_path=arguments.subject,
        root=arguments.root,
        key=arguments.key,
        rederive=arguments.rederive,
        transcripts=arguments.transcripts or _transcripts_beside(arguments.file),
        **supplied,
    )
    if arguments.json:
        sys.stdout.write(dump_json(result.to_dict()))
    else:
        print("\n".join(map(one_line, _lines(result, bound=arguments.subject is not None))))
    if result.failed:
        return 1
    return 0 if result.ok else 3


def _transcripts_beside(file: Path) -> Path | None:
    folder = file.with_name(file.name.removesuffix(".json").removesuffix(".judged")) / "transcripts"
    return folder if folder.is_dir() and is_within(folder, file.parent) else None


def _lines(result: "Verification", *, bound: bool) -> Iterator[str]:
    if result.checks:
        yield from map(str, result.checks)
    else:
        yield from (f"{row.attribute}  {row.basis}  {row.result}" for row in result.rows)
    yield from result.attests
    yield from (f"invalid: {error}" for error in result.schema_errors)
    yield from (f"differs: {difference}" for difference in result.differences)
    yield from (f"unchecked: {binding}" for binding in result.unchecked)
    if result.signature in _SIGNATURES:
        yield _SIGNATURES[result.signature]
    if result.ok:
        about = "and bound to the subject" if bound else "but not checked against a subject (pass --subject)"
        rows = "Every re-derivable row was reproduced." if result.checks else "No row was recomputed."
        yield f"Well formed, {about}. {'Nothing was run again.' if result.attests else rows}"


def gate(arguments: Namespace) -> int:
    """Hold a statement or a store against your own thresholds, and print each breach."""
    result = context_report.gate(arguments.path, arguments.policy, baseline=arguments.baseline)
    sys.stdout.write(dump_json(result.to_dict()) if arguments.json else f"{result!r}\n")
    if result.breaches:
        return 1
    return 0 if result.ok else 3
