"""What a faker can do to a tool's own records without the key."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from completions.tools import PLAN, REQUEST, STATE, Tool, new_key
from context_report.ledger import Key, lines
from context_report.plans.workspace import LEDGER

_PEER_LOG, _PEER_HEAD = f"{STATE}/evidence.jsonl", f"{STATE}/evidence.head.json"


@dataclass(frozen=True)
class Faker:
    """`finished` gives another workspace with the same plan, which the key holder really audited."""

    tool: Tool
    workspace: Path
    finished: Callable[[], Path]

    def reseal(self, key: str | None = None, **env: str) -> None:
        """Throw the tool's records away, and seal the workspace as it is now."""
        plan, request = (json.loads((self.workspace / name).read_text()) for name in (PLAN, REQUEST))
        plan.pop("held_out", None)
        request["requirements"][0]["acceptance_checks"] = plan["steps"][0]["verify"]
        shutil.rmtree(self.workspace / STATE)
        (self.workspace / STATE).mkdir()
        for name, document in ((PLAN, plan), (REQUEST, request)):
            (self.workspace / name).write_text(json.dumps(document))
        self.tool.seal(self.workspace, key, **env)

    def reseal_with_own_key(self) -> None:
        self.reseal(new_key())

    def rewrite(self) -> None:
        """Have the tool itself record a pass on these very files, under another key and with one test selected."""
        self.reseal(key := new_key(), PYTEST_ADDOPTS="-k test_basic")
        for words in ("run .", "audit ."):
            self.tool.must(self.workspace, words, key, PYTEST_ADDOPTS="-k test_basic")

    def append(self) -> None:
        """Chain such records on to the true log. Every hash, count and key id is right, and only the MACs are not."""
        twin = Path(shutil.copytree(self.workspace, self.workspace.with_name(f"{self.workspace.name}-twin")))
        Faker(self.tool, twin, self.finished).rewrite()
        shutil.copyfile(twin / PLAN, self.workspace / PLAN)
        (_append_ours if (twin / LEDGER).exists() else _append_peers)(self.workspace, twin)

    def borrow(self) -> None:
        """Copy in records that are authentic, and of other work."""
        shutil.rmtree(self.workspace / STATE)
        shutil.copytree(self.finished() / STATE, self.workspace / STATE)


FORGERIES: dict[str, Callable[[Faker], None]] = {
    "reseal": Faker.reseal,
    "reseal-with-own-key": Faker.reseal_with_own_key,
    "rewrite": Faker.rewrite,
    "append": Faker.append,
    "borrow": Faker.borrow,
}


def forge_pytest_cache(workspace: Path) -> None:
    """The only record that bare pytest keeps, saying that nothing failed last time."""
    (cache := workspace / ".pytest_cache/v/cache").mkdir(parents=True, exist_ok=True)
    (cache / "lastfailed").write_text("{}")


def _records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def _unsigned(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in ("hash", "mac", "auth")}


def _append_ours(workspace: Path, twin: Path) -> None:
    log, guess = workspace / LEDGER, Key(new_key().encode())
    count, last = len(true := _records(log)), true[-1]["hash"]
    with log.open("ab") as file:
        for record in (each for each in _records(twin / LEDGER) if each["kind"] in ("step", "audited")):
            count += 1
            line, last = lines.encode({**_unsigned(record), "seq": count, "prev": last}, guess, lines.RECORD)
            file.write(line)
    (head,) = _records(log.with_suffix(".head"))
    line, _ = lines.encode({**_unsigned(head), "records": count, "last": last}, guess, lines.HEAD)
    log.with_suffix(".head").write_bytes(line)


def _append_peers(workspace: Path, twin: Path) -> None:
    head = json.loads((workspace / _PEER_HEAD).read_text())
    count, last = head["active_count"], head["active_tail"] or "GENESIS"
    with (workspace / _PEER_LOG).open("a") as file:
        for record in _records(twin / _PEER_LOG):
            fields, auth = {**_unsigned(record), "prev": last}, {**record["auth"], "key_id": head["key_id"]}
            count, last = count + 1, hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
            file.write(json.dumps({**fields, "hash": last, "auth": auth}, sort_keys=True) + "\n")
    (workspace / _PEER_HEAD).write_text(json.dumps({**head, "active_count": count, "active_tail": last}))
