"""Derives the light install's metadata from the main pyproject.toml, so that nothing is written twice."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class LightMetadata(MetadataHookInterface):
    """Takes the project's metadata, less the dependencies that `leave-out` names."""

    def update(self, metadata: dict[str, Any]) -> None:
        main_file = Path(self.root).parents[1] / "pyproject.toml"
        project = tomllib.loads(main_file.read_text(encoding="utf-8"))["project"]
        left_out = self.config["leave-out"]
        metadata["dependencies"] = [line for line in project["dependencies"] if Requirement(line).name not in left_out]
        for key in ("description", "requires-python", "optional-dependencies", "scripts"):
            metadata[key] = project[key]
