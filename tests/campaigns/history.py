"""A small repository with a history, for the tests of tasks."""

from context_report.sandbox.git import git

_AUTHOR = ("-c", "user.name=t", "-c", "user.email=t@invalid", "-c", "commit.gpgsign=false")
_TEST = "import calc\n\ndef test_one():\n    assert calc.ONE == 1\n"
_DOUBLE = "\ndef test_double():\n    assert calc.double(2) == 4\n"
_TWO = "\ndef test_two():\n    assert calc.double(1) == 2\n"
FIX = "ONE = 1\n\ndef double(x):\n    return 2 * x\n"


def make_repository(folder):
    """Of its commits, only the second is a task: the third adds a test that passed already."""
    (folder / "tests").mkdir(parents=True)
    git(folder, "init", "--quiet")
    commits = {
        "Start": {"calc.py": "ONE = 1\n", "tests/test_calc.py": _TEST, "AGENTS.md": "Old rules.\n"},
        "Add double\n\nSigned-off-by: A <a@invalid>": {"calc.py": FIX, "tests/test_calc.py": _TEST + _DOUBLE},
        "Tidy up": {"calc.py": f"{FIX}\n", "tests/test_calc.py": _TEST + _DOUBLE + _TWO},
    }
    for message, files in commits.items():
        for path, text in files.items():
            (folder / path).write_text(text)
        git(folder, "add", ".")
        git(folder, *_AUTHOR, "commit", "--quiet", "-m", message)
    return folder
