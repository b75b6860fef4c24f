"""The transcript in docs/plans.md is the real one."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from context_report import Auditor

PAGE = (Path(__file__).parents[2] / "docs/plans.md").read_text()


def steady(text):
    """Less the key's id, which is random, pytest's own output, and what depends on bubblewrap."""
    text = text.replace(", and its checks were not kept from the key", "")
    return re.sub(r"(?m)(^  \| .*\n)+", "  | ...\n", re.sub(r"(?<=the key )\w{16}", "", text))


@pytest.mark.slow
def test_the_example_fails_and_blocks_when_broken_and_passes_when_mended(cli, examples, tmp_path, monkeypatch):
    shutil.copytree(examples / "plan", tmp_path / "examples/plan")
    monkeypatch.chdir(tmp_path)
    (transcript,) = re.findall(r"(?ms)^```console\n(.*?)^```", PAGE)
    real, codes = "", []
    for line in re.findall(r"(?m)^\$ (.*)", transcript):
        program, *words = shlex.split(line)
        real += f"$ {line}\n"
        if program == "context-report":
            code, out, _ = cli(*words)
            real, codes = real + out, [*codes, code]
        elif program == "cd":
            monkeypatch.chdir(words[0])
        elif program == "export":
            monkeypatch.setenv(*words[0].split("="))
        else:
            subprocess.run(line, shell=True, check=True)
    assert steady(real) == steady(transcript)
    assert codes == [0, 0, 0, 1, 2, 0, 0, 0, 0]
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)[0], names := {})
    assert names["result"].ok


def test_every_method_of_the_library_is_in_the_table_of_commands():
    listed = re.findall(
        r"(?m)^\| `([a-z ]+?)(?: [-\[].*?)?` \|", PAGE.partition("## Commands")[2].partition("\n## ")[0]
    )
    assert {each.replace(" ", "_") for each in listed} == {name for name in vars(Auditor) if name[0] != "_"}
