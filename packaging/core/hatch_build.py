"""Derives the light install's metadata from the main pyproject.toml, so that nothing is written twice."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class LightMetadata(MetadataHookInterface):
    """Takes the project's metadata, and moves the dependencies that `leave-out` names into the extra `full`."""

    def update(self, metadata: dict[str, Any]) -> None:
        main_file = Path(self.root).parents[1] / "pyproject.toml"
        project = tomllib.loads(main_file.read_text(encoding="utf-8"))["project"]
        heavy = [line for line in project["dependencies"] if Requirement(line).name in self.config["leave-out"]]
        metadata["dependencies"] = [line for line in project["dependencies"] if line not in heavy]
        metadata["optional-dependencies"] = {**project["optional-dependencies"], "full": heavy}
        for key in ("description", "requires-python", "scripts"):
            metadata[key] = project[key]
