"""The names of the targets that have a shipped profile. Reading them loads no profile."""

from pathlib import Path

DEFAULT_TARGET = "claude_code"
AUTO = "auto"
"""For `check`, every client that a subject ships for."""
SHIPPED_FOLDER = Path(__file__).parent / "shipped"

# Help texts and messages list these first, in this order. Any other shipped target follows them, by name.
_LISTED_FIRST = (DEFAULT_TARGET, "codex_cli", "copilot", "gemini_cli", "cursor")


def targets_in(folder: Path) -> tuple[str, ...]:
    """Return the targets that have a profile in a folder, where each is a file `TARGET.toml`."""
    found = {path.stem for path in folder.iterdir() if path.suffix == ".toml" and not path.name.startswith(".")}
    first = [target for target in _LISTED_FIRST if target in found]
    return (*first, *sorted(found.difference(first)))


TARGETS = targets_in(SHIPPED_FOLDER)


def full_name(target: str) -> str:
    """Return the shipped target that a short name such as `codex` stands for. Any other name is left as it is."""
    if target in TARGETS:
        return target
    return next((name for name in TARGETS if name.partition("_")[0] == target), target)
