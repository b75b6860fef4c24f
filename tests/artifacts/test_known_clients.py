"""A target's rows depend on its own profile and on `known_clients`, and never on what else is shipped."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import context_report
from context_report.artifacts.known_clients import KNOWN_TARGETS, MARKETPLACE_PATHS, PROJECT_PATTERNS
from context_report.artifacts.manifest import all_manifest_paths
from context_report.artifacts.project_locations import project_patterns
from context_report.profiles.registry import SHIPPED_FOLDER, load_profile

ACME = (
    (SHIPPED_FOLDER / "claude_code.toml")
    .read_text(encoding="utf-8")
    .replace('target = "claude_code"', 'target = "acme"')
    .replace(".claude", ".acme")
    .replace("CLAUDE.md", "ACME.md")
    .replace("PreToolUse", "BeforeAcme")
    .replace("WebFetch", "AcmeFetch")
)
SKILL = "---\nname: tidy\ndescription: Tidies the notes.\n---\nTidy them.\n"

MEASURE = """
import json, sys
from context_report import produce_statement
from context_report.profiles.registry import TARGETS

rows = {}
for target in {"claude_code", "codex_cli", "acme"}.intersection(TARGETS):
    for subject, kind in (("plugin", "plugin"), ("project/.acme/skills/tidy", "skill")):
        statement = produce_statement(
            subject=f"{sys.argv[1]}/{subject}", root=f"{sys.argv[1]}/{subject.partition('/')[0]}",
            subject_kind=kind, target=target, n=2,
        )
        rederivable = [row for row in statement["predicate"]["attributes"] if row["basis"] == "re-derivable"]
        rows.setdefault(target, []).extend(rederivable)
print(json.dumps(rows))
"""


def test_the_known_places_are_those_of_the_known_profiles():
    profiles = [load_profile(target) for target in KNOWN_TARGETS]
    paths = (path for profile in profiles for layout in profile.layouts for path in layout.manifests)
    assert all_manifest_paths() == list(dict.fromkeys(paths))
    for profile in profiles:
        assert set(profile.plugins.marketplaces) <= set(MARKETPLACE_PATHS)
        for kind, patterns in PROJECT_PATTERNS.items():
            assert set(project_patterns(profile, kind)) <= set(patterns)


def test_shipping_a_sixth_profile_changes_no_row_of_another_target(tree, tmp_path):
    prompt = [{"type": "prompt", "prompt": "Is this safe?"}]
    hooks = {"BeforeAcme": [{"hooks": prompt}], "PreToolUse": [{"matcher": "AcmeFetch", "hooks": prompt}]}
    subjects = tree(
        {
            "plugin/.acme-plugin/plugin.json": {"name": "for-acme"},
            "plugin/ACME.md": "Be brief.\n",
            "plugin/skills/tidy/SKILL.md": SKILL,
            "plugin/hooks/hooks.json": {"hooks": hooks},
            "plugin/decision-cases.json": {"cases": [{"event": "BeforeAcme", "tool": "Bash", "expect": "deny"}]},
            "project/.acme/skills/tidy/SKILL.md": SKILL,
        }
    )
    package = Path(context_report.__file__).parent
    copy = shutil.copytree(package, tmp_path / "installed" / package.name)

    def measure():
        command = [sys.executable, "-c", MEASURE, str(subjects)]
        return json.loads(subprocess.run(command, cwd=copy.parent, stdout=subprocess.PIPE, check=True).stdout)

    before = measure()
    (copy / SHIPPED_FOLDER.relative_to(package) / "acme.toml").write_text(ACME, encoding="utf-8")
    after = measure()
    assert after.pop("acme")
    assert all(before.values())
    assert after == before


@pytest.mark.parametrize("path", [".", ".acme-plugin/marketplace.json"])
def test_a_catalog_finds_the_marketplace_of_a_client_from_a_profile_file(path, tree, tmp_path, caplog):
    catalog = tree(
        {
            ".acme-plugin/marketplace.json": {"name": "shop", "plugins": [{"name": "listed", "source": "./one"}]},
            "one/.acme-plugin/plugin.json": {"name": "listed"},
            "one/skills/tidy/SKILL.md": SKILL,
        }
    )
    profile = tree({"acme.toml": ACME}, "profiles") / "acme.toml"
    result = context_report.measure_catalog(catalog / path, out=tmp_path / "store", profile=profile, n=2, jobs=1)
    assert result.name == "shop"
    assert [(entry["target"], entry["status"]) for entry in result.entries] == [("acme", "measured")]
    assert "no profile" not in caplog.text
