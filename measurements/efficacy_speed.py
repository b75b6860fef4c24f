"""Time one ablation of 400 calls against a loopback Messages server that takes 200 ms a call, here and in 0.1.0."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TASKS, REPEATS, SECONDS_A_CALL, TARGET = 50, 4, 0.2, 6
CALLS = TASKS * REPEATS * 2


class Server(ThreadingHTTPServer):
    """A stand-in for a model's API, which records its calls."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls: list[str] = []


class Handler(BaseHTTPRequestHandler):
    """Answers each call after a fixed delay."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.calls.append(self.path)
        time.sleep(SECONDS_A_CALL)
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [{"type": "text", "text": "return 1" if "No print" in asked else "print(1)"}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }
        body = json.dumps(message).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def timed(name: str, command: list[str]) -> float:
    """The whole command's wall time, in a new folder and home, with a dummy key."""
    manifest = {
        "contextReportRun": "v0.1",
        "subjects": [{"id": "style", "path": "style.md", "kind": "instruction-file"}],
        "target": {"name": "claude_code"},
        "models": [{"provider": "anthropic", "id": "scripted"}],
        "tasks": {"tasks": [{"id": f"t{n}", "prompt": f"Write function {n}."} for n in range(TASKS)]},
        "arms": {"nPerArm": REPEATS},
        "out": "out",
    }
    with tempfile.TemporaryDirectory() as home, Server() as server:
        Path(home, "style.md").write_text("- No print calls in library code.\n")
        Path(home, "run.json").write_text(json.dumps(manifest))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        env = {"PATH": "/usr/bin:/bin", "HOME": home, "ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": address}
        started = time.monotonic()
        done = subprocess.run([*command, "run", "run.json"], cwd=home, env=env, capture_output=True, text=True)
        seconds = time.monotonic() - started
        server.shutdown()
        if done.returncode or len(server.calls) != CALLS:
            raise SystemExit(f"{name} made {len(server.calls)} calls of {CALLS} and said: {done.stderr}")
        (row,) = json.loads(Path(home, "out/runs.json").read_text())[0]["rows"]
    print(f"| {name} | {len(server.calls)} | {row['result']} {row['estimate'][0]:+.2f} | {seconds:.1f} s |", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, metavar="PATH", help="the context-report executable of 0.1.0")
    peer = os.path.abspath(parser.parse_args().peer)
    print("| Program | Calls | Result | Wall time |\n|---|--:|---|--:|")
    ours, theirs = timed("this one", [sys.executable, "-m", "context_report"]), timed("0.1.0", [peer])
    print(f"\n{theirs / ours:.1f} times as fast; the target is {TARGET}.")


if __name__ == "__main__":
    main()
