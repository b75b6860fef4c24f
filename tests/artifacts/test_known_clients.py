from context_report.artifacts.manifest import all_manifest_paths
from context_report.profiles.registry import all_profiles


def test_the_manifest_paths_are_those_of_the_profiles():
    paths = (path for profile in all_profiles() for layout in profile.layouts for path in layout.manifests)
    assert all_manifest_paths() == list(dict.fromkeys(paths))
