"""Finds out which skills a model's tool call invokes."""

import posixpath
import re
from collections.abc import Iterator

from context_report.artifacts.components import PLUGIN, Artifact, TextComponent
from context_report.clients.drivers import Driver
from context_report.llm.gateway.wire_formats import Call, strings_in


def name_of(component: TextComponent) -> str:
    """Return the name by which the model knows a component."""
    return component.listed_as or component.name


def skills_in(call: Call, driver: Driver, artifact: Artifact | None) -> Iterator[str]:
    """Yield any skill that the client's skill tool is asked for, and the artifact's skills whose file is read."""
    components = artifact.prose if artifact else ()
    skills = [component for component in components if component.kind == "skill" and component.loads]
    name = driver.skill_in(call)
    if name:
        # A model may leave out the plugin's name.
        meant = [name_of(skill) for skill in skills if name_of(skill).rpartition(":")[2] == name]
        yield meant[0] if meant and name not in meant else name
    elif artifact and call.name in driver.reading_tools:
        words = call.input if isinstance(call.input, str) else "\n".join(strings_in(dict(call.input)))
        yield from (name_of(skill) for skill in skills if _names_file(words, artifact, skill))


def _names_file(words: str, artifact: Artifact, skill: TextComponent) -> bool:
    """Return whether a text names the skill's file: by its path, or by its folder and bare name, as after a `cd`."""
    above, file = posixpath.split(posixpath.normpath(posixpath.join(artifact.mount, skill.place.path)))
    # A client's copy of a plugin can lie one folder further down, under its version.
    own = rf"{re.escape(artifact.name)}(/[\w.-]+)?" if above == PLUGIN else re.escape(posixpath.basename(above))
    folder, name = rf"(?<![\w.-]){own}", re.escape(file)
    if re.search(rf"{folder}/{name}", words):
        return True
    return bool(re.search(rf"/{folder}/?(?![\w./-])", words) and re.search(rf"(?<![\w./-])(\./)?{name}", words))
