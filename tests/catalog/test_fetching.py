"""`--fetch` on local repositories, and on archives and packages that a server on loopback gives out."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from context_report import UnavailableError
from context_report.artifacts.marketplace import Remote, read_marketplace
from context_report.catalog.remote_checkout import shared_checkout
from context_report.sandbox.git import GitError
from context_report.sandbox.git import git as our_git
from context_report.statement.digests import scan
from tests.catalog.samples import SKILL, commit, git, marketplace, plugin

SKILL_FILE = "skills/tidy/SKILL.md"


@pytest.fixture
def fetch(tree, tmp_path):
    def checkout(**source):
        shop = tree(marketplace({"name": "kit", "source": source}), "shop")
        (listed,) = read_marketplace(shop / ".claude-plugin/marketplace.json", shop)[1]
        return shared_checkout(listed.remote, tmp_path / "checkouts", listed.path)

    return checkout


@pytest.fixture
def site(tmp_path):
    """A folder, and the URL at which it is served."""
    folder = tmp_path / "site"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def with_submodule(tree):
    inner, outer = tree({"tidy/SKILL.md": SKILL}, "inner"), tree({"kit/README.md": "Kit.", **plugin("plain")}, "outer")
    commit(inner)
    commit(outer)
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", "../inner", "kit/skills")
    commit(outer)
    return inner, outer


def test_a_submodule_is_fetched_and_the_digest_is_that_of_any_clone(tree, fetch):
    _, outer = with_submodule(tree)
    folder, _ = fetch(source="url", url=outer.as_uri())
    assert (folder / "kit" / SKILL_FILE).read_text() == SKILL
    assert scan(folder).digests() == scan(outer).digests()


def test_a_lost_submodule_costs_only_the_plugin_that_holds_it(tree, fetch):
    inner, outer = with_submodule(tree)
    shutil.rmtree(inner)
    assert fetch(source="git-subdir", url=outer.as_uri(), path="plain")
    with pytest.raises(UnavailableError, match="submodule kit/skills"):
        fetch(source="git-subdir", url=outer.as_uri(), path="kit")


def test_git_can_be_kept_from_this_machines_repositories(tree, tmp_path):
    commit(repository := tree(plugin(".")))
    with pytest.raises(GitError, match="not allowed"):
        our_git(tmp_path, "clone", "--quiet", repository.as_uri(), "copy", local_sources=False)


def test_commits_of_one_repository_share_a_clone_and_ignore_the_callers_variables(tree, fetch, tmp_path, monkeypatch):
    repository = tree(plugin("."))
    old, new = commit(repository), commit(tree({SKILL_FILE: "New."}))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    folders = [fetch(source="url", url=repository.as_uri(), sha=sha)[0] for sha in (new, old[:10])]
    assert [(folder / SKILL_FILE).read_text() for folder in folders] == ["New.", SKILL]
    assert len(list((tmp_path / "checkouts").rglob("objects"))) == 1
    assert not (tmp_path / "index").exists()
    assert not (tmp_path / "trace").exists()


def write_zip(file, name):
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o100755 << 16
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, SKILL)
    return hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.mark.parametrize("wrapper", ["", "kit-1.0/"])
def test_an_archive_is_unpacked_with_its_modes(site, fetch, wrapper):
    served, url = site
    digest = write_zip(served / "kit.zip", wrapper + SKILL_FILE)
    folder, fetched = fetch(source="archive", url=f"{url}/kit.zip", sha256=digest.upper())
    assert (fetched, (folder / SKILL_FILE).stat().st_mode & 0o777) == (digest, 0o755)


def test_a_bad_archive_is_refused_with_its_cause(site, fetch):
    served, url = site
    write_zip(served / "out.zip", "../out")
    (served / "text.zip").write_text("No archive.")
    for source, cause in [
        ({"url": f"{url}/out.zip"}, "leads out"),
        ({"url": f"{url}/out.zip", "sha256": "0" * 64}, "SHA-256"),
        ({"url": f"{url}/text.zip"}, "cannot be unpacked"),
        ({"url": f"{url}/absent.zip"}, "404"),
        ({"url": (served / "out.zip").as_uri()}, "must start with"),
    ]:
        with pytest.raises(UnavailableError, match=cause):
            fetch(source="archive", **source)


@pytest.mark.parametrize(("name", "version"), [("owner/repo", None), ("kit", "file:.."), ("kit", "a.tgz"), ("-g", "1")])
def test_npm_is_asked_only_for_a_package_in_a_registry(tmp_path, name, version):
    with pytest.raises(UnavailableError, match="not a package"):
        shared_checkout(Remote(f"npm:{name}", None, version, "npm"), tmp_path, ".")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_an_npm_package_is_unpacked_and_its_scripts_do_not_run(site, fetch, tmp_path, monkeypatch):
    served, url = site
    monkeypatch.setenv("HOME", str(tmp_path))
    scripts = dict.fromkeys(["prepack", "prepare", "postinstall"], f"touch {tmp_path}/ran")
    manifest = {"name": "kit", "version": "1.2.0", "scripts": scripts}
    with tarfile.open(served / "kit.tgz", "w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), SKILL_FILE: SKILL}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    versions = {"1.2.0": manifest | {"dist": {"tarball": f"{url}/kit.tgz"}}}
    (served / "kit").write_text(json.dumps({"name": "kit", "versions": versions}))
    folder, _ = fetch(source="npm", package="kit@^1.0", registry=url)
    assert (folder / SKILL_FILE).read_text() == SKILL
    assert not (tmp_path / "ran").exists()
