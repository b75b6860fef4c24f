"""A real scheduler and real worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from context_report import InputError, UnavailableError, measure_catalog
from context_report.catalog import dask_cluster, job_archive
from context_report.sandbox import isolation_problem
from context_report.store import Store
from tests.catalog.samples import HOOKS, SKILL, commit, key_pair, marketplace, plugin

distributed = pytest.importorskip("distributed")


class Farm:
    """With bubblewrap, a worker sees an empty folder where the tests keep their catalogs and stores."""

    def __init__(self, address, hidden):
        self.address, self.hidden, self.workers = address, hidden, []
        self.client = distributed.Client(address, set_as_default=False)

    def staff(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        if not isolation_problem():
            command = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", self.hidden, "--die-with-parent", *command]
        while len(self.workers) < count:
            self.workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True))
        self.client.wait_for_workers(count, timeout=120)

    def kill(self, worker):
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    import dask

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=0, protocol="tcp", **settings) as scheduler,
    ):
        started = Farm(scheduler.scheduler_address, str(tmp_path_factory.getbasetemp()))
        try:
            started.staff(2)
            yield started
        finally:
            started.client.close()
            for worker in started.workers:
                if worker.poll() is None:
                    started.kill(worker)


def run(path, out, **options):
    return measure_catalog(path, out=out, **{"n": 1, "jobs": 1, "sandbox": "auto", **options})


def comparable(store):
    return {
        each.file: [
            each.statement["subject"],
            each.statement["predicate"].get("resolvedDependencies"),
            [
                [row["result"], row["inputHash"]] if "latency" in row["attribute"] else row
                for row in each.statement["predicate"]["attributes"]
            ],
        ]
        for each in Store.open(store).statements()
    }


@pytest.mark.slow
def test_a_cluster_with_no_shared_disk_gives_the_rows_of_a_local_run(farm, tree, tmp_path):
    hook = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/stop.sh"}]}]}}
    files = {
        "CLAUDE.md": "See @docs/a.md, @docs/gone.md and @../secret.md",
        "AGENTS.md": "Be brief.",
        "docs/a.md": "See @deeper/b.md",
        "docs/deeper/b.md": "The end.",
        "docs/shared/SKILL.md": SKILL.replace("tidy", "shared"),
        ".claude/skills/tidy/SKILL.md": SKILL,
        ".claude/commands/tidy.md": SKILL,
        **plugin("kit", **{"kit/hooks/hooks.json": hook, "kit/stop.sh": "#!/bin/sh\nexit 0\n"}),
    }
    project, key = tree(files), tmp_path / "key.pem"
    key_pair(key)
    (tmp_path / "secret.md").write_text("Not for workers.")
    (project / "kit/skills/shared").symlink_to("../../docs/shared")
    (project / "kit/out.md").symlink_to(tmp_path / "secret.md")
    (project / "kit/agents").mkdir()
    if not isolation_problem():
        assert not any(farm.client.run(os.path.exists, str(project)).values())
    here = run(project, tmp_path / "here")
    there = run(project, tmp_path / "there", scheduler=farm.address, key=key)
    assert there.entries == here.entries
    assert {entry["status"] for entry in there.entries} == {"measured"}
    assert comparable(there.store) == comparable(here.store)
    assert all(each.envelope for each in Store.open(there.store).statements())
    assert run(project, there.store, scheduler=farm.address, key=key).skipped == len(there.entries)


@pytest.mark.slow
def test_an_archive_holds_only_what_the_subject_reads(farm, tree, tmp_path, monkeypatch):
    sent = set()

    def pack(*arguments):
        archive = job_archive.pack(*arguments)
        sent.update(item.content for item in archive.items.values())
        return archive

    monkeypatch.setattr(dask_cluster, "pack", pack)
    (tmp_path / "secret.md").write_text("Outside.")
    project = tree({"CLAUDE.md": "See @a.md, @out.md and @../secret.md", "a.md": "Imported.", ".env": "Private."})
    (project / "out.md").symlink_to("../secret.md")
    run(project, tmp_path / "store", scheduler=farm.address)
    assert sent & {b"Imported.", b"Outside.", b"Private."} == {b"Imported."}


@pytest.mark.slow
def test_remote_entries_are_fetched_here_and_bad_ones_are_recorded(farm, tree, tmp_path):
    repository = tree(plugin("inner"), "repository")
    remote = {"source": "git-subdir", "url": repository.as_uri(), "path": "inner", "sha": commit(repository)}
    entries = [{"name": "remote", "source": remote}, *({"name": name, "source": name} for name in ("gone", "tied"))]
    shop = tree({**marketplace(*entries), **plugin("tied"), "notes.md": "x"})
    (shop / "tied/notes.md").symlink_to(shop / "notes.md")
    here = run(shop, tmp_path / "here", fetch=True).entries
    there = run(shop, tmp_path / "there", fetch=True, scheduler=farm.address).entries
    assert there[:2] == here[:2]
    assert (there[2]["status"], "absolute link" in there[2]["reason"]) == ("refused", True)


def test_a_worker_of_another_version_is_refused(farm, tree, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "__version__", "9")
    with pytest.raises(UnavailableError, match=r"it has context-report .* need context-report 9"):
        run(tree(plugin("a")), tmp_path / "store", scheduler=farm.address)
    assert not (tmp_path / "store").exists()


def test_a_worker_with_other_probes_is_refused(farm, tree, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "probes_digest", lambda: "other")
    with pytest.raises(UnavailableError, match="does not have the same probes"):
        run(tree(plugin("a")), tmp_path / "store", scheduler=farm.address)


@pytest.mark.slow
def test_a_worker_killed_midway_loses_nothing(farm, tree, tmp_path):
    files = {path: text for number in range(8) for path, text in plugin(f"kit{number}").items()}

    def kill(done, total):
        if done == 2:
            farm.kill(farm.workers[0])

    shop = tree(files | {"kit0/hooks/hooks.json": HOOKS})
    there = run(shop, tmp_path / "there", scheduler=farm.address, progress=kill)
    assert farm.workers[0].poll() is not None
    assert [entry["status"] for entry in there.entries] == ["measured"] * 8
    assert comparable(there.store) == comparable(run(shop, tmp_path / "here").store)


@pytest.mark.slow
def test_a_job_that_keeps_killing_workers_is_an_error(farm, tree, tmp_path):
    def poison():
        from context_report.catalog import jobs

        def draft(subject, *arguments, real=jobs.draft, **options):
            return os._exit(1) if subject.name == "a" else real(subject, *arguments, **options)

        jobs.draft = draft

    while len(farm.client.nthreads()) > sum(worker.poll() is None for worker in farm.workers):
        time.sleep(0.05)
    farm.staff(3)
    farm.client.run(poison)
    result = run(tree({**plugin("a"), **plugin("b")}), tmp_path / "store", scheduler=farm.address)
    assert [entry["status"] for entry in result.entries] == ["error", "measured"]


def test_what_stands_in_the_way_is_named(tree, tmp_path, monkeypatch, uninstall):
    shop, store = tree(plugin("a")), tmp_path / "store"
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="no Dask scheduler answers"):
            run(shop, store, scheduler=address)
        with pytest.raises(InputError, match="--live cannot go with --scheduler"):
            run(shop, store, scheduler=address, live=True)
        uninstall("distributed")
        with pytest.raises(UnavailableError, match=r'pip install .*\[dask\]"'):
            run(shop, store, scheduler=address)
    assert not store.exists()
