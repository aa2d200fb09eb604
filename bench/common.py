"""What the benchmarks share: a round's rows, their trees, and a small MCP client."""

import json
import subprocess
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def rows_of(locarena: str, manifest: Path) -> list[Json]:
    """The manifest's rows in the native shape, each with the `mirror` that has its commit."""
    listed = tomllib.loads(manifest.read_text())["repos"]["mirrors"]
    mirrors = {name.lower(): manifest.parent / path for name, path in listed.items()}
    lines = subprocess.check_output([locarena, "materialize-dataset", manifest]).splitlines()
    return [row | {"mirror": mirrors[row["repo"].lower()]} for row in map(json.loads, lines)]


def export(mirror: Path, commit: str, folder: Path) -> Path:
    """Write a commit's files to `folder`, unless they are there."""
    if not folder.exists():
        folder.mkdir(parents=True)
        index = folder.with_name(f"{folder.name}.index").absolute()
        git = ["env", f"GIT_INDEX_FILE={index}", "git", "-C", str(mirror), f"--work-tree={folder.absolute()}"]
        subprocess.run([*git, "read-tree", commit], check=True)
        # A partial clone may lack a large file that is no source.
        subprocess.run([*git, "checkout-index", "--all", "--quiet"], check=False, stderr=subprocess.DEVNULL)
        index.unlink()
    return folder


class Server:
    """An MCP server on stdio."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self._request("initialize", hello)
        self._send({"method": "notifications/initialized"})

    def _send(self, message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def _request(self, method: str, params: Json) -> Json:
        self._send({"id": 1, "method": method, "params": params})
        assert self.process.stdout
        return dict(next(reply["result"] for reply in map(json.loads, self.process.stdout) if "method" not in reply))

    def call(self, tool: str, **arguments: object) -> str:
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(result)
        return str(result["content"][0]["text"])


@contextmanager
def serve(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Iterator[Server]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=env) as process:
        yield Server(process)
