"""`--prefetch`: what a command is read to need, and a download from a registry on loopback."""

import io
import json
import random
import shlex
import shutil
import tarfile
import threading
import zipfile
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from context_report import produce_statement
from context_report._util.errors import InputError
from context_report.artifacts.components import Launch
from context_report.artifacts.source import Source
from context_report.artifacts.subjects import read_artifact
from context_report.probes.prefetch.requirements import CannotPrefetchError, need_of
from context_report.profiles.registry import load_profile
from context_report.sandbox import isolation_problem

FILES = {
    "hook.py": '#!/usr/bin/env -S uv run\n# /// script\n# dependencies = [\n#  "six>=1",\n# ]\n# ///\n',
    "plain.py": "print()\n",
    "app/pyproject.toml": '[project]\ndependencies = ["idna"]\n[dependency-groups]\ndev = ["ruff"]\n',
    "fork/pyproject.toml": '[project]\ndependencies = ["a_b"]\n[tool.uv.sources]\na-b = {path = "x"}\n',
}
needs_npm = pytest.mark.skipif(bool(isolation_problem()) or not shutil.which("npx"), reason="needs a sandbox and npx")


def plugin(folder, command):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}
    files = {**FILES, ".claude-plugin/plugin.json": '{"name": "p"}', "hooks/hooks.json": json.dumps(hooks)}
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def read(folder, command):
    return read_artifact(Source(plugin(folder, command)), "plugin", load_profile("claude_code"))


def packages_of(folder, command):
    artifact = read(folder, command)
    need = need_of(artifact, artifact.hooks[0].launches[0])
    return need and need.packages


def reachability(folder, **options):
    statement = produce_statement(subject=folder, target="claude_code", n=1, battery=False, **options)
    return next(row for row in statement["predicate"]["attributes"] if row["attribute"] == "reachability")


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("npx -y @scope/tool@latest --package other", ("@scope/tool@latest",)),
        ("npx -p one --package=two@^2 -- run", ("one", "two@^2")),
        ("npx --no-install tool", None),
        ("bun x tool", ("tool",)),
        ("uvx --python 3.12 --with 'a>1,<3,b' tool@1.2", ("tool==1.2", "a<3,>1", "b")),
        ("uv tool run --from 'tool[x]@latest' run", ("tool[x]",)),
        ("uv run ${CLAUDE_PLUGIN_ROOT}/hook.py", ("six>=1",)),
        ("${CLAUDE_PLUGIN_ROOT}/hook.py", ("six>=1",)),
        ("uv run ${CLAUDE_PLUGIN_ROOT}/plain.py", None),
        ("uv --directory ${CLAUDE_PLUGIN_ROOT}/app run serve", ("idna", "ruff")),
    ],
)
def test_a_command_names_its_packages(tmp_path, command, packages):
    assert packages_of(tmp_path, command) == packages


@pytest.mark.parametrize(
    "command",
    [
        *("npx owner/repo", "npx tool.tgz", "npx a@file:b", "npx a@.", "npx --registry=x tool", "uvx a.tar.gz"),
        *("uvx --from git+https://example.invalid/a a", "uvx --python ./python a", "uvx --with=-e. a"),
        "uv run --project ${CLAUDE_PLUGIN_ROOT}/fork serve",
    ],
)
def test_only_names_and_versions_reach_the_package_manager(tmp_path, command):
    with pytest.raises(CannotPrefetchError):
        packages_of(tmp_path, command)


def test_no_words_give_an_option_or_a_path_for_a_package(tmp_path):
    artifact, chance = read(tmp_path, "true"), random.Random(0)
    pieces = shlex.split("a @ / . - -- = --with --from -p run tool ' ' '\n' : 1 [ ] ,")
    for _ in range(2000):
        words = ["".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in range(chance.randint(0, 4))]
        launch = Launch("", None, False, False, words=(chance.choice(["npx", "uvx", "uv", "bunx"]), *words))
        with suppress(CannotPrefetchError):
            need = need_of(artifact, launch)
            assert not any(each[0] in "-./" or ":" in each or "\n" in each for each in (need.packages if need else ()))


def test_it_needs_the_sandbox(tmp_path):
    with pytest.raises(InputError, match="only in a sandbox"):
        reachability(plugin(tmp_path, "true"), prefetch=True, sandbox="off")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """Serve `greeter` to npm, behind a token. It works only once its install script has run."""
    script = f"touch built; touch {tmp_path}/escaped || true"
    manifest = {"name": "greeter", "version": "1.2.3", "bin": {"greeter": "main.js"}, "scripts": {"install": script}}
    main = "#!/usr/bin/env node\nrequire('fs').statSync(__dirname + '/built'); console.log('hello')\n"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "main.js": main}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            versions = {"1.2.3": {**manifest, "dist": {"tarball": f"http:{address}greeter.tgz"}}}
            listing = json.dumps({"name": "greeter", "dist-tags": {"latest": "1.2.3"}, "versions": versions})
            self.send_response(200 if self.headers["Authorization"] == "Bearer dummy-token" else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(packed.getvalue() if self.path.endswith(".tgz") else listing.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"//127.0.0.1:{server.server_port}/"
        (tmp_path / "npmrc").write_text(f"registry=http:{address}\n{address}:_authToken=dummy-token\n")
        monkeypatch.setenv("npm_config_userconfig", str(tmp_path / "npmrc"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@needs_npm
@pytest.mark.slow
@pytest.mark.usefixtures("registry")
def test_a_private_package_runs_offline_and_its_script_only_in_the_sandbox(tmp_path):
    folder = plugin(tmp_path / "plugin", "npx -y greeter@latest")
    assert "--prefetch" in reachability(folder)["values"]["unmeasured"][0]["reason"]
    assert not (tmp_path / "cache/context-report/packages").exists()

    row = reachability(folder, prefetch=True)
    assert (row["result"], row["values"]["components"][0]["status"]) == ("PASSED", "runs")
    assert (row["conditions"]["packages"], row["conditions"]["network"]) == (["npm:greeter@1.2.3"], False)
    assert not (tmp_path / "escaped").exists()
    assert not any(b"dummy-token" in path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file())


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Serve uv, behind a login, a wheel of `six` and a source distribution of `unbuilt`."""
    wheel, source = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("six-9.dist-info/METADATA", "Metadata-Version: 2.1\nName: six\nVersion: 9\n")
        archive.writestr("six-9.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("six-9.dist-info/RECORD", "")
    with zipfile.ZipFile(source, "w") as archive:
        archive.writestr("unbuilt-1/setup.py", f"open('{tmp_path}/escaped', 'w')")
    files = {"/six-9-py3-none-any.whl": wheel.getvalue(), "/unbuilt-1.zip": source.getvalue()}
    listing = "".join(f'<a href="{path}">{path[1:]}</a>' for path in files).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = f"Basic {b64encode(b'me:dummy-token').decode()}"
            self.send_response(200 if self.headers["Authorization"] == login else 401)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(files.get(self.path, listing))

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:dummy-token@127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@pytest.mark.skipif(bool(isolation_problem()) or not shutil.which("uv"), reason="needs a sandbox and uv")
@pytest.mark.slow
@pytest.mark.usefixtures("index")
def test_uv_takes_wheels_from_a_private_index_and_builds_nothing(tmp_path):
    row = reachability(plugin(tmp_path / "script", 'uv run "${CLAUDE_PLUGIN_ROOT}/hook.py"'), prefetch=True)
    assert (row["values"]["components"][0]["status"], row["conditions"]["packages"]) == ("runs", ["pypi:six@9"])
    assert not any(b"dummy-token" in path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file())

    row = reachability(plugin(tmp_path / "tool", "uvx unbuilt"), prefetch=True)
    assert "could not download unbuilt" in row["values"]["unmeasured"][0]["reason"]
    assert not (tmp_path / "escaped").exists()
