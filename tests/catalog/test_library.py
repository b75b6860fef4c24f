from context_report.artifacts.subject_kind import folder_kind
from context_report.catalog.entries import contents

TEXT = "---\nname: part\ndescription: Does a thing.\n---\nBody.\n"
LIBRARY = {
    ".claude-plugin/marketplace.json": {"agents": []},
    "agents/review/security.md": TEXT,
    "agents/review/no-suffix": TEXT,
    "agents/README.md": "Pick one.",
    "skills/data/sql/SKILL.md": TEXT,
    "skills/web/css/SKILL.md": TEXT,
    "hooks/git/no-push.json": {"hooks": {}},
    "mcps/data/redis.json": {"mcpServers": {}},
    "settings/read-only.json": {"permissions": {"deny": ["Edit"]}},
    "settings/model.json": {"model": "opus"},
    "loops/retry.md": TEXT,
}


def test_each_file_of_a_library_is_a_subject_or_is_named(tree):
    root, passed_over = tree(LIBRARY), set()
    _, found = contents(root, root, None, root / "store", passed_over=passed_over)
    assert folder_kind(root) is None
    assert {listed.path: listed.kind for listed in found} == {
        "agents/review/security.md": "subagent",
        "skills/data/sql": "skill",
        "skills/web/css": "skill",
        "hooks/git/no-push.json": "hook",
        "mcps/data/redis.json": "mcp-server",
        "settings/read-only.json": "hook",
    }
    assert passed_over == {"agents/review/no-suffix", "settings/model.json", "loops/retry.md"}


def test_a_library_within_a_project_is_searched_too(tree):
    root = tree({"CLAUDE.md": "Be brief.", **{f"parts/{path}": text for path, text in LIBRARY.items()}})
    _, found = contents(root, root, None, root / "store")
    assert len(found) == 7


def test_a_plugin_with_one_misplaced_skill_is_no_library(tree):
    assert folder_kind(tree({"skills/data/sql/SKILL.md": TEXT})) == "plugin"
