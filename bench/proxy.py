"""What the metering proxy adds to a request, and its memory against a stream's length. For Linux.

Build first: cargo build --release. This file is also the agent that the round starts.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from common import Json, serve

RELEASE = Path(__file__).resolve().parent.parent / "target/release/locarena"
REQUESTS = 300
# About what an agent's request holds after a few steps.
CONVERSATION = [{"role": "user", "content": "word " * 400}] * 50
STREAM_MIB = [1, 64, 1024]
TEXT = b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n' % (b"x" * 976)
END = b'data: {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}\n\n'
ROUND = """
concurrency = 1
dataset.embedded = true
incumbent.use = "no-tools"
challenger = {{ use = "no-tools", name = "again" }}

[evaluator]
kind = "agent"
base_url = "http://127.0.0.1:{port}/v1"
model = "stand-in"
stand_in = true
price = {{ input = 0.0, output = 0.0 }}
max_steps = 1000
agent.command = {command}
agent.env = {{ PROXY = "{{proxy}}", TOKEN = "{{token}}", MCP_CONFIG = "{{mcp_config}}" }}
"""


class Provider(BaseHTTPRequestHandler):
    """Streams as many KiB as the request's `kib` header asks for, and notes what its `note` header says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    notes: list[Json] = []
    locarena_pid = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if note := self.headers.get("note"):
            status = Path(f"/proc/{Provider.locarena_pid}/status").read_text()
            peak_mib = int(status.split("VmHWM:")[1].split()[0]) / 1024
            Provider.notes.append(json.loads(note) | {"peak_mib": round(peak_mib, 1)})
        events = int(self.headers["kib"])
        self.send_response(200)
        self.send_header("Content-Length", str(events * len(TEXT) + len(END)))
        self.end_headers()
        for _ in range(events):
            self.wfile.write(TEXT)
        self.wfile.write(END)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Client:
    def __init__(self, address: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(address)
        self.token = token
        self.body = json.dumps({"model": "stand-in", "stream": True, "messages": CONVERSATION}).encode()

    def ask(self, kib: int, note: Json | None = None) -> float:
        """Gives the milliseconds until the reply's last byte."""
        headers = {"authorization": f"Bearer {self.token}", "kib": str(kib), "note": json.dumps(note) if note else ""}
        start = time.perf_counter()
        self.connection.request("POST", "/v1/chat/completions", self.body, headers)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        while response.read(1 << 16):
            pass
        return (time.perf_counter() - start) * 1000

    def latency(self) -> Json:
        times = []
        for _ in range(REQUESTS):
            times.append(self.ask(4))
            # An agent runs a tool between its requests.
            time.sleep(0.02)
        slowest_twentieth = statistics.quantiles(times, n=20)[-1]
        return {"median_ms": round(statistics.median(times), 2), "p95_ms": round(slowest_twentieth, 2)}


def be_the_agent() -> None:
    client = Client(os.environ["PROXY"].removeprefix("http://"), os.environ["TOKEN"])
    arena = json.loads(Path(os.environ["MCP_CONFIG"]).read_text())["mcpServers"]["arena"]
    with serve([arena["command"], *arena["args"]]) as server:
        client.ask(0, {"through": "the proxy"} | client.latency())
        for mib in STREAM_MIB:
            client.ask(mib * 1024)
            client.ask(0, {"after_a_stream_of_mib": mib})
        server.call("submit", files=["nothing"])


def measure(locarena: Path) -> None:
    provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    port = provider.server_port
    print(json.dumps({"through": "nothing"} | Client(f"127.0.0.1:{port}", "").latency()))
    command = json.dumps([sys.executable, str(Path(__file__).resolve()), "--agent"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "round.toml").write_text(ROUND.format(port=port, command=command))
        with subprocess.Popen([locarena, "live-smoke", "round.toml"], cwd=folder, stdout=subprocess.DEVNULL) as run:
            Provider.locarena_pid = run.pid
    for note in Provider.notes:
        print(json.dumps(note))
    sys.exit(run.returncode)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locarena", type=Path, default=RELEASE)
    parser.add_argument("--agent", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.agent:
        be_the_agent()
    else:
        measure(given.locarena.resolve())
