"""Checks the commands that the model is never told of, by calling each as a user would."""

from collections.abc import Iterator

from context_report.calibration.amendments import toggling
from context_report.calibration.checks import Check, Experiment, control
from context_report.calibration.harness import CachedRun, Files, Harness, package, unique_name
from context_report.calibration.sample_components import component_text
from context_report.clients.scenario import Scenario
from context_report.profiles.profile import Profile


def can_be_called(harness: Harness) -> bool:
    """Return whether a project's commands are for the user alone, and can be called in a headless run."""
    rules = harness.reference.prose.get(("command", "project"))
    return rules is not None and not rules.listing and "command" in harness.client.driver.user_prefix


def experiments(harness: Harness) -> Iterator[Experiment]:
    """Yield the experiment on the folders of such commands, and on the name of one in a subfolder."""
    rules = harness.reference.prose["command", "project"]
    suffix, body = rules.suffixes[0], unique_name("body")

    def command(folder: str, *steps: str) -> tuple[Files, str, CachedRun]:
        """Return a command's files and name, and the run in which the user calls it."""
        path, name = "/".join((folder, *steps)) + suffix, rules.folder_separator.join(steps)
        text = component_text(path, "", "A command.", "command").replace("name: \n", "").replace("Do it.", body)
        files = ((path, text),)
        prompt = harness.client.driver.user_prefix["command"] + name
        return files, name, harness.prepare_run(Scenario([package(files)], prompt=prompt))

    def arrives(run: CachedRun) -> bool:
        request = run.result().opening
        return request is not None and any(body in text for text in request.texts)

    def check(id: str, description: str, folder: str, files: Files, name: str, run: CachedRun) -> Check:
        def predict(profile: Profile) -> str:
            parts = harness.read(profile, files, ".", "project").prose
            return "runs" if any(each.loads and each.listed_as == name for each in parts) else "not found"

        def observe() -> str:
            control(arrives(usual[2]), "a command in the client's usual folder did not reach the model")
            return "runs" if arrives(run) else "not found"

        return Check(id, description, predict, observe, [toggling(("prose", "command", "project", "folders"), folder)])

    first, *others = rules.folders
    usual = command(first, "plain")
    samples = {first: usual} | {folder: command(folder, "plain") for folder in others}
    checks = [
        check(f"discovery.called-command.{folder}", f"The user calls a command in {folder}", folder, *sample)
        for folder, sample in samples.items()
    ]
    nested = command(first, "group", "inner")
    yield [*checks, check("discovery.called-command-nested", "The user calls a command in a subfolder", first, *nested)]
