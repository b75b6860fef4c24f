import subprocess
import sys

UNNEEDED = {
    "context_report.sandbox",
    *("tree_sitter", "jsonschema", "jsonschema_rs", "markdown_it", "rich", "pandas"),
    *("context_report.clients", "context_report.llm.gateway", "context_report.probes.execution.installation"),
}


def test_a_plugin_with_nothing_to_run_imports_nothing_that_runs_it(tmp_path):
    skill = tmp_path / "skills" / "notes"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: notes\ndescription: Takes notes.\n---\nWrite it down.\n")
    code = (
        "import sys, context_report as c; c.produce_statement(subject='.', subject_kind='plugin'); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert UNNEEDED.isdisjoint(run.stdout.split())
