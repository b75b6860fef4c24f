"""Measure how often offline rows agree with the real clients, on subjects drawn at random from others' repositories.

Each CORPUS is a folder of checkouts. A subject is tried in each of the four clients that it ships for. The two agree on
what loads if the client corrects nothing in the `reachability` row, and on tokens if the offline count of always-loaded
tokens is within 15% of the client's. Results are added to --out as they come, and a second run goes on from there.
"""

import argparse
import json
import logging
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from context_report._util.errors import ContextReportError
from context_report.artifacts.known_clients import MANIFEST_PATHS, MARKETPLACE_PATHS
from context_report.artifacts.marketplace import Listed
from context_report.artifacts.project_locations import everyones_patterns, fits, project_patterns
from context_report.catalog.entries import contents
from context_report.clients.client import Client, find_client
from context_report.probes.assembly import unprobed
from context_report.probes.live import live_rows
from context_report.probes.options import Options
from context_report.probes.registry import BUILT_IN
from context_report.profiles.registry import load_profile
from context_report.statement.model import Row
from context_report.statement.values import TokenValues

TOLERANCE = 0.15
OWN_MANIFESTS = {
    "claude_code": (".claude-plugin/plugin.json",),
    "codex_cli": (".codex-plugin/plugin.json",),
    "copilot": (".github/plugin/plugin.json", ".plugin/plugin.json", "plugin.json"),
    "gemini_cli": ("gemini-extension.json",),
}
_COPILOT_SUFFIXES = (".agent.md", ".instructions.md", ".prompt.md")
_LOADS, _TOKENS = "reachability", "cost.context_tokens"


@dataclass(frozen=True)
class Subject:
    """One entry of a checkout's catalog."""

    checkout: Path
    listed: Listed

    @property
    def path(self) -> Path:
        """Its file or folder."""
        return self.checkout / self.listed.path

    @property
    def name(self) -> str:
        """What tells it from all others."""
        return f"{self.checkout.name}/{self.listed.name}"


@dataclass(frozen=True)
class Comparison:
    """One subject in one client. `loads_agree` and `live_tokens` are None where the client showed nothing."""

    subject: str
    kind: str | None
    target: str
    client_version: str
    loads_agree: bool | None = None
    disagreements: Sequence[str] = field(default_factory=list)
    offline_tokens: int | None = None
    live_tokens: int | None = None
    problem: str | None = None

    @property
    def tokens_agree(self) -> bool | None:
        """Whether the offline count is within the tolerance of the client's."""
        if self.offline_tokens is None or self.live_tokens is None:
            return None
        return abs(self.offline_tokens - self.live_tokens) <= TOLERANCE * self.live_tokens


def subjects_in(checkout: Path) -> Iterator[Subject]:
    """Yield, once each, the local subjects of all the checkout's marketplaces, or else all that it holds."""
    catalogs = [checkout / place for place in MARKETPLACE_PATHS if (checkout / place).is_file()]
    found: dict[tuple[Path, str | None], Subject] = {}
    for catalog in catalogs or [checkout]:
        try:
            _, entries = contents(catalog, checkout, None, checkout / ".git")
        except ContextReportError as error:
            print(f"Left out: {error}")
            continue
        for listed in entries:
            subject = Subject(checkout, listed)
            if not listed.remote and not listed.problem and subject.path.exists():
                found.setdefault((subject.path, listed.kind), subject)
    yield from found.values()


def ships_for(subject: Subject) -> list[str]:
    """Return the clients that a subject's manifests, or its place in a project, are meant for."""
    path, listed = subject.path, subject.listed
    if listed.kind == "plugin":
        if not any((path / manifest).is_file() for manifest in MANIFEST_PATHS):
            return ["claude_code"]
        return [target for target, own in OWN_MANIFESTS.items() if any((path / each).is_file() for each in own)]
    location = path.relative_to(subject.checkout / listed.project).as_posix()
    kinds = ("skill", "command") if listed.kind == "skill" else (listed.kind or "",)
    for kind in kinds:
        if fits(location, everyones_patterns(kind)):
            profiles = filter(None, map(load_profile, OWN_MANIFESTS))
            return [profile.name for profile in profiles if fits(location, project_patterns(profile, kind))]
    if (path / "SKILL.md").is_file():
        return list(OWN_MANIFESTS)
    return ["copilot" if path.name.endswith(_COPILOT_SUFFIXES) else "claude_code"]


def draw(corpora: Sequence[Path], size: int, seed: int) -> list[Subject]:
    """Draw a checkout and then one of its subjects, `size` times, so that no large library fills the sample."""
    chance = random.Random(seed)
    checkouts = sorted(path.resolve() for corpus in corpora for path in corpus.iterdir() if path.is_dir())
    pools = [[subject for subject in subjects_in(checkout) if ships_for(subject)] for checkout in checkouts]
    drawn: list[Subject] = []
    while len(drawn) < size and any(pools):
        pool = chance.choice([pool for pool in pools if pool])
        drawn.append(pool.pop(chance.randrange(len(pool))))
    return drawn


def measure(subject: Subject, client: Client) -> tuple[dict[str, Row], dict[str, Row]]:
    """Return the rows that are compared, and conformance, offline and as the client corrects them."""
    listed, options = subject.listed, Options(n=1, battery=False, sandbox="require", clients_at_once=1)
    project = subject.checkout / listed.project
    context = unprobed(subject.path, listed.kind, client.target, options, project, listed.entry).context
    assert context
    try:
        offline = {attribute: BUILT_IN[attribute].measure(context) for attribute in ("conformance", _LOADS, _TOKENS)}
        return offline, live_rows(context, client, listed.entry, offline)
    finally:
        context.close()


def compare(subject: Subject, client: Client) -> Comparison:
    """Measure one subject both ways."""
    comparison = Comparison(subject.name, subject.listed.kind, client.target, client.version)
    try:
        offline, live = measure(subject, client)
    except ContextReportError as error:
        return replace(comparison, problem=str(error))
    seen = {name: row for name, row in live.items() if row.conditions.evidence == "client" and row.result != "Error"}
    if _LOADS in seen:
        differences = [
            f"{each.part}: {each.profile}, {each.client}" for each in seen[_LOADS].values.disagreements or ()
        ]
        comparison = replace(comparison, loads_agree=not differences, disagreements=differences)
    if _TOKENS in seen:
        expected, sent = (rows[_TOKENS].values_as(TokenValues).always_loaded for rows in (offline, seen))
        comparison = replace(comparison, offline_tokens=expected, live_tokens=sent)
    unseen = (row for name, row in (offline | live).items() if name not in seen)
    problem = next((row.reasoning or "The client showed nothing of it." for row in unseen), None)
    return replace(comparison, problem=problem)


def _share(verdicts: Sequence[bool | None]) -> str:
    shown = [verdict for verdict in verdicts if verdict is not None]
    percent = f" ({sum(shown) / len(shown):.0%})" if shown else ""
    return f"{sum(shown)} of {len(shown)}{percent}, with {len(verdicts) - len(shown)} not shown"


def report(comparisons: Sequence[Comparison]) -> None:
    """Print each client's shares of agreement, of the subjects that it showed."""
    for target in OWN_MANIFESTS:
        own = [each for each in comparisons if each.target == target]
        loads, tokens = _share([each.loads_agree for each in own]), _share([each.tokens_agree for each in own])
        print(f"{target}: what loads {loads}; tokens {tokens}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a JSON Lines file, with a line for each comparison")
    parser.add_argument("--subjects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", action="append", choices=list(OWN_MANIFESTS))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    clients = {target: find_client(target) for target in arguments.target or OWN_MANIFESTS}
    drawn = draw(arguments.corpus, arguments.subjects, arguments.seed)
    pairs = {(each.name, target): each for each in drawn for target in ships_for(each) if target in clients}
    with arguments.out.open("a+", encoding="utf-8") as out, ThreadPoolExecutor(arguments.jobs) as pool:
        out.seek(0)
        earlier = (Comparison(**json.loads(line)) for line in out)
        done = {(each.subject, each.target): each for each in earlier}
        left = [(subject, clients[target]) for (name, target), subject in pairs.items() if (name, target) not in done]
        print(f"{len(drawn)} subjects make {len(pairs)} comparisons, of which {len(left)} are left.", flush=True)
        for future in as_completed([pool.submit(compare, *pair) for pair in left]):
            comparison = future.result()
            done[comparison.subject, comparison.target] = comparison
            print(json.dumps(asdict(comparison)), file=out, flush=True)
    report([done[pair] for pair in pairs])


if __name__ == "__main__":
    main()
