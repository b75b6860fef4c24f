"""The `cost.context_tokens` row exactly as v0.1 defines it: whole files, picked by name, whatever the target."""

from fnmatch import fnmatchcase

from context_report._util.tokens import V01_TOKENIZER, load_counter
from context_report.artifacts.source import Source, TooLargeError
from context_report.probes.context_tokens import ATTRIBUTE, token_measurement
from context_report.statement.model import Conditions, Row
from context_report.statement.values import TokenValues

_PLUGIN_FILES = (
    "skills/SKILL.md",
    "skills/*/SKILL.md",
    "rules/*.md",
    "hooks/hooks.json",
    "com.github.copilot/hooks/hooks.json",
)


def _is_counted(kind: str, path: str) -> bool:
    if kind == "plugin":
        return any(fnmatchcase(path, pattern) for pattern in _PLUGIN_FILES)
    return "/" not in path and path.endswith(".json" if kind == "mcp-server" else ".md")


def v01_files(source: Source, kind: str) -> list[str]:
    """Return the paths of the files whose tokens v0.1 counts for this kind of subject."""
    paths = (entry.path for entry in source.tree.entries if entry.sha256)
    return sorted(path for path in paths if not source.is_folder or _is_counted(kind, path))


def v01_context_tokens(source: Source, kind: str) -> Row:
    """Count the tokens of those files. The row's `inputs` are v0.1's, whole, so assembly adds nothing to them."""
    hashes = {entry.path: entry.sha256 for entry in source.tree.entries}
    names = v01_files(source, kind)
    count = load_counter(V01_TOKENIZER)
    per_file, skipped = {}, []
    for name in names:
        try:
            per_file[name] = count(source.read(name).decode())
        except UnicodeDecodeError:
            skipped.append(name)
        except TooLargeError as error:
            return Row(ATTRIBUTE, "NotAvailable", f"{name} is {error}.", inputs=[names])
    if not per_file:
        return Row(ATTRIBUTE, "NotApplicable", "It holds none of the text files that v0.1 counts.", inputs=[names])
    return Row(
        ATTRIBUTE,
        "PASSED",
        conditions=Conditions(evidence="static", tokenizer=V01_TOKENIZER, files=len(per_file)),
        values=TokenValues(per_file=per_file, skipped=skipped or None),
        measurement=token_measurement(sum(per_file.values())),
        inputs=[[[name, hashes[name]] for name in per_file], V01_TOKENIZER],
    )
