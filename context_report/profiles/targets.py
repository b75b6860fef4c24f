"""The names of the targets that have a shipped profile. Reading them loads no profile."""

from pathlib import Path

DEFAULT_TARGET = "claude_code"
SHIPPED_FOLDER = Path(__file__).parent / "shipped"

# Help texts and messages list these first, in this order. Any other shipped target follows them, by name.
_LISTED_FIRST = (DEFAULT_TARGET, "codex_cli", "copilot", "gemini_cli", "cursor")


def targets_in(folder: Path) -> tuple[str, ...]:
    """Return the targets that have a profile in a folder, where each is a file `TARGET.toml`."""
    found = {path.stem for path in folder.iterdir() if path.suffix == ".toml" and not path.name.startswith(".")}
    first = [target for target in _LISTED_FIRST if target in found]
    return (*first, *sorted(found.difference(first)))


TARGETS = targets_in(SHIPPED_FOLDER)
