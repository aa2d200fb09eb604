"""Compare `locarena graph`'s include edges with the dependencies that the compiler reports.

Each argument after the first is a repository's `compile_commands.json`, which must lie in a build folder beside
the repository: `NAME.build/` for `NAME/`. CMake writes one with `-DCMAKE_EXPORT_COMPILE_COMMANDS=ON`.
The graph sees none of the flags. The compiler must be GCC.

An edge is judged if the compiler read its `#include` line, and right if `-MM` lists its target. An include is due
if `-H` saw it open a file of the repository.

    includes.py LOCARENA NAME.build/compile_commands.json...
"""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from common import Json

Edge = tuple[Path, Path]


def preprocess(unit: Json, *flags: str) -> "subprocess.CompletedProcess[str]":
    words = shlex.split(unit["command"])
    output = words.index("-o")
    del words[output : output + 2]
    # -MM leaves out what is found through -isystem, which builds also use for their own folders.
    words = ["-I" if word == "-isystem" else word for word in words]
    return subprocess.run([*words, *flags], cwd=unit["directory"], capture_output=True, text=True, errors="replace")


def entered(source: Path, folder: Path, trace: str) -> Iterator[Edge]:
    """Each file that `-H` saw opened, with the one that included it. A guarded header shows only once."""
    nest = [source]
    for dots, path in re.findall(r"^(\.+) (.+)$", trace, re.MULTILINE):
        nest[len(dots) :] = [(folder / path).resolve()]
        yield nest[-2], nest[-1]


def live_includes(folder: Path, output: str) -> Iterator[tuple[Path, str]]:
    """Each file with the path in each of its `#include` lines that no `#if` turned off, less any leading `../`."""
    file = ""
    for marker, included in re.findall(r'^(?:# \d+ "(.+)"|#include ["<](.+?)[">])', output, re.MULTILINE):
        file = marker or file
        if included:
            yield (folder / file).resolve(), included.rpartition("./")[2]


def reached(start: Path, includes: dict[Path, set[Path]]) -> set[Path]:
    seen = {start}
    waiting = [start]
    while waiting:
        new = includes[waiting.pop()] - seen
        seen |= new
        waiting.extend(new)
    return seen


def graph_includes(locarena: str, root: Path) -> dict[Path, set[Path]]:
    includes: dict[Path, set[Path]] = defaultdict(set)
    listing = subprocess.check_output([locarena, "--json", "graph", root, "--edges"])
    for kind, source, target in json.loads(listing)["edges"]:
        if kind == "imports":
            includes[root / source].add(root / target)
    return includes


def compare(locarena: str, commands: Path) -> Counter[str]:
    root = commands.parent.with_suffix("")
    includes = graph_includes(locarena, root)
    counts: Counter[str] = Counter()
    due: set[Edge] = set()
    judged: set[Edge] = set()
    right: set[Edge] = set()
    for source, unit in {Path(unit["file"]).resolve(): unit for unit in json.loads(commands.read_text())}.items():
        if not source.is_relative_to(root):
            continue
        folder = Path(unit["directory"])
        listing = preprocess(unit, "-MM", "-H")
        if listing.returncode != 0:
            counts["units that failed"] += 1
            continue
        listed = {(folder / word).resolve() for word in shlex.split(listing.stdout.replace("\\\n", " "))[1:]}
        headers = {path for path in listed if path.is_relative_to(root)} - {source}
        counts["units"] += 1
        counts["dependencies"] += len(headers)
        counts["dependencies reached"] += len(headers & reached(source, includes))
        due |= {(a, b) for a, b in entered(source, folder, listing.stderr) if a.is_relative_to(root) and b in headers}
        for file, path in set(live_includes(folder, preprocess(unit, "-E", "-dI", "-fdirectives-only").stdout)):
            edges = {(file, target) for target in includes[file] if target.match(path)}
            judged |= edges
            right |= {edge for edge in edges if edge[1] in headers}

    found = {(source, target) for source, targets in includes.items() for target in targets}
    for label, edges in [("wrong", judged - right), ("missed", due - found)]:
        for source, target in sorted(edges):
            print(f"  {label}: {source.relative_to(root)} -> {target.relative_to(root)}")
    counts.update({"edges": len(found), "judged": len(judged), "right": len(right)})
    counts.update({"due": len(due), "due and found": len(due & found)})
    print(root.name, dict(counts))
    return counts


def main(locarena: str, *databases: str) -> None:
    total = sum((compare(locarena, Path(commands).resolve()) for commands in databases), Counter[str]())
    print(f"precision {total['right'] / total['judged']:.4f}, over {total['judged']} of {total['edges']} edges")
    print(f"recall {total['due and found'] / total['due']:.4f}, over {total['due']} includes")
    print(
        f"reached {total['dependencies reached'] / total['dependencies']:.4f} of {total['dependencies']} dependencies"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
