"""Servers built on the official SDKs, which these tests download. Every one of them runs in the sandbox."""

import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from context_report.sandbox import Command, Sandbox

pytestmark = pytest.mark.slow

# The sandbox shows only the working parts of a virtual environment.
SERVERS = f"lib/python3.{sys.version_info.minor}/site-packages/servers"
PYTHON = """
import sys
from mcp.server import MCPServer

server = MCPServer("notes", version="1")

@server.tool()
def find(words: str) -> str:
    "Finds notes."
    return words

if sys.argv[1:]:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
"""
TOOL = "server.registerTool('find', {description: 'Finds notes.'}, () => ({content: []}));"
TYPESCRIPT_2 = f"""
import {{McpServer}} from '@modelcontextprotocol/server';
import {{serveStdio}} from '@modelcontextprotocol/server/stdio';
serveStdio(() => {{ const server = new McpServer({{name: 'notes', version: '1'}}); {TOOL} return server; }});
"""
TYPESCRIPT_1 = f"""
import {{createServer}} from 'node:http';
import {{McpServer}} from '@modelcontextprotocol/sdk/server/mcp.js';
import {{StdioServerTransport}} from '@modelcontextprotocol/sdk/server/stdio.js';
import {{StreamableHTTPServerTransport}} from '@modelcontextprotocol/sdk/server/streamableHttp.js';
const make = () => {{ const server = new McpServer({{name: 'notes', version: '1'}}); {TOOL} return server; }};
if (process.argv[3]) createServer(async (request, response) => {{
  const transport = new StreamableHTTPServerTransport({{}});
  await make().connect(transport);
  await transport.handleRequest(request, response);
}}).listen(Number(process.argv[3]), '127.0.0.1');
else await make().connect(new StdioServerTransport());
"""


@pytest.fixture(scope="module")
def sdks(tmp_path_factory):
    """A virtual environment that also holds the Node packages, and the servers' scripts."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    folder = tmp_path_factory.mktemp("sdks")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "mcp==2.4.1"], check=True)
    packages = ["@modelcontextprotocol/server@2.6.0", "@modelcontextprotocol/sdk@1.32.3"]
    subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder / SERVERS, *packages], check=True
    )
    for name, code in {"server.py": PYTHON, "two.mjs": TYPESCRIPT_2, "one.mjs": TYPESCRIPT_1}.items():
        (folder / SERVERS / name).write_text(code)
    return folder


@pytest.fixture
def command(sdks, monkeypatch):
    monkeypatch.setenv("PATH", f"{sdks}/bin{os.pathsep}{os.environ['PATH']}")
    return lambda script: ["python3" if script.endswith(".py") else "node", f"{sdks}/{SERVERS}/{script}"]


@pytest.fixture
def listed(tree, measure):
    def tools(entry, target, **options):
        subject = tree({"servers.json": {"mcpServers": {"notes": entry}}}) / "servers.json"
        report = measure(subject, subject_kind="mcp-server", target=target, timeout_cap=60, **options)
        assert report.alarms() == {}
        assert report.result("cost.latency_ms") == "PASSED"
        return report.values("reachability")["components"][0]["tools"]

    return tools


@pytest.mark.parametrize("target", ["claude_code", "gemini_cli"])
@pytest.mark.parametrize("script", ["server.py", "two.mjs", "one.mjs"])
def test_over_stdio(command, listed, script, target):
    program, path = command(script)
    assert listed({"command": program, "args": [path]}, target) == ["find"]


@pytest.mark.parametrize(
    ("script", "transport", "path"),
    [("server.py", "streamable-http", "mcp"), ("server.py", "sse", "sse"), ("one.mjs", "streamable-http", "mcp")],
)
def test_over_http(command, listed, script, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}/{path}"
    with Sandbox(isolated=True, network=True) as sandbox:
        serve = Command((*command(script), transport, str(port)), sandbox.root, {}, timeout=300)
        with sandbox.converse(serve):
            wait_for(port)
            assert listed({"type": transport, "url": url}, "claude_code", network=True) == ["find"]
            assert listed({"url": url}, "gemini_cli", network=True) == ["find"]


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("the server never listened")
