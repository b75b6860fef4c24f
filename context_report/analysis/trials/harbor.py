"""Reads the `result.json` of each of Harbor's trials. The arm is in the name of a folder above it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from context_report._util.errors import InputError
from context_report._util.nested import dig
from context_report._util.text import short
from context_report.analysis.trials.arms import ArmNames
from context_report.analysis.trials.model import Trial
from context_report.analysis.trials.sources import SourceFile, amount_in, name_in, score_in

FORMAT = "harbor"


def is_harbor_trial(document: Any) -> bool:
    """Tell a trial's result from its job's, which names no task."""
    return isinstance(dig(document, "task_name"), str) and not {"verifier_result", "agent_info"}.isdisjoint(document)


def read_harbor(results: Mapping[SourceFile, Any], arms: ArmNames, default_model: str | None) -> list[Trial]:
    """Return the trials. A model that ran in several agents is named with each, so that they are not pooled."""
    found: list[tuple[Trial, str | None]] = []
    agents: dict[str | None, set[str | None]] = {}
    for file, result in results.items():
        folder = file.path.parent
        own_names = [folder.name.replace(result["task_name"], ""), name_in(result.get("source")) or ""]
        arm = arms.folder_arm(folder.parents) or arms.first_arm(own_names)
        if arm is None:
            arms.unplaced[folder.parent.name] += 1
            continue
        trial, agent = _trial(file, result, arm, default_model), name_in(dig(result, "agent_info", "name"))
        found.append((file.claim(trial, FORMAT), agent))
        agents.setdefault(trial.model, set()).add(agent)
    return [
        replace(trial, model=f"{trial.model or 'unknown'} ({agent})") if len(agents[trial.model]) > 1 else trial
        for trial, agent in found
    ]


def _trial(file: SourceFile, result: dict[str, Any], arm: str, default_model: str | None) -> Trial:
    configured = name_in(dig(result, "config", "agent", "model_name")) or ""
    error: str | None
    if result.get("exception_info"):
        score, error = None, short(dig(result, "exception_info", "exception_type") or "an exception")
    else:
        score = _reward(file, dig(result, "verifier_result", "rewards"))
        error = "it has no reward" if score is None else None
    return Trial(
        task=result["task_name"],
        arm=arm,
        model=name_in(dig(result, "agent_info", "model_info", "name"), configured.split("/", 1)[-1], default_model),
        trial=name_in(result.get("trial_name")),
        score=score,
        error=error,
        cost_usd=amount_in(dig(result, "agent_result", "cost_usd")),
        input_tokens=amount_in(dig(result, "agent_result", "n_input_tokens")),
        output_tokens=amount_in(dig(result, "agent_result", "n_output_tokens")),
        seconds=_seconds(result.get("agent_execution")),
    )


def _reward(file: SourceFile, rewards: Any) -> float | None:
    if not rewards or not isinstance(rewards, dict):
        return None
    if "reward" not in rewards and len(rewards) > 1:
        raise InputError(f'{file.path}: has several rewards and none named "reward"; make a table of the one you want')
    reward = rewards.get("reward", next(iter(rewards.values())))
    if reward is not None and score_in(reward) is None:
        raise InputError(f"{file.path}: its reward is {short(reward, 20)}, and a score runs from 0 to 1")
    return score_in(reward)


def _seconds(timing: Any) -> float | None:
    try:
        started, finished = (datetime.fromisoformat(dig(timing, key)) for key in ("started_at", "finished_at"))
        return amount_in((finished - started).total_seconds())
    except (TypeError, ValueError):
        return None
