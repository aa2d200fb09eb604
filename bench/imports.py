"""Compare `locarena graph`'s Python import edges with a resolver that shares nothing with it.

This one reads Python's own `ast`, and finds modules with the interpreter's own path finder. For each
repository of the manifest it takes one commit.

    imports.py LOCARENA MANIFEST
"""

import ast
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

from common import export, rows_of

Edge = tuple[Path, Path]


def find(parts: list[str], folders: list[Path]) -> Path | None:
    """The file of a module, as `import` would find it with `folders` as its path."""
    module = None
    for part in parts:
        specs = [spec for at in folders if (spec := FileFinder(str(at), (SourceFileLoader, [".py"])).find_spec(part))]
        specs = [spec for spec in specs if spec.origin][:1] or specs
        module = Path(specs[0].origin) if specs and specs[0].origin else None
        folders = [Path(place) for spec in specs for place in spec.submodule_search_locations or []]
    return module


def imported_by(file: Path, tree: ast.AST, root: Path) -> Iterator[Path | None]:
    # What is on the path when the file runs as a script or under pytest, with the project installed.
    outside_packages = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    path = [outside_packages, root, root / "src", root / "lib"]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (find(alias.name.split("."), path) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts, folders = node.module.split(".") if node.module else [], path
            if node.level:
                package = file.parents[min(node.level, len(file.parents)) - 1]
                parts, folders = [package.name, *parts], [package.parent]
            yield from (find([*parts, alias.name], folders) or find(parts, folders) for alias in node.names)


def compare(locarena: str, root: Path) -> tuple[set[Edge], set[Edge]]:
    """Both resolvers' edges, from the files that this Python can parse."""
    due: set[Edge] = set()
    parsed = set()
    for file in (path for path in root.rglob("*.py") if path.is_file() and not path.is_symlink()):
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):
            continue
        parsed.add(file)
        due |= {(file, target) for target in imported_by(file, tree, root) if target and target != file}
    lines = subprocess.check_output([locarena, "graph", root, "--edges"], text=True).splitlines()
    edges = [line.split("\t") for line in lines]
    return {(root / a, root / b) for kind, a, b in edges if kind == "imports" and root / a in parsed}, due


def main(locarena: str, manifest: str) -> None:
    warnings.simplefilter("ignore")
    rows = rows_of(locarena, Path(manifest))
    totals = [0, 0, 0]
    for repo, row in {row["repo"].lower(): row for row in rows if row["gold_files"][0].endswith(".py")}.items():
        with tempfile.TemporaryDirectory() as folder:
            found, due = compare(locarena, export(row["mirror"], row["base_sha"], Path(folder) / "checkout"))
        counts = [len(found & due), len(found), len(due)]
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        print(f"{repo}: {counts[0]} agree, of {counts[1]} found and {counts[2]} due")
    print(f"precision {totals[0] / totals[1]:.4f}, recall {totals[0] / totals[2]:.4f}, over {totals[2]} edges")


if __name__ == "__main__":
    main(*sys.argv[1:])
