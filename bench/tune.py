"""Fit the weights of `serve graph`, and print the table of ablations.

The weights are a softmax regression of the gold files on the signals that `resolve` reports. Each repository
is scored by weights fitted without it, to check that a gain carries over. Needs numpy.

    tune.py LOCARENA MANIFEST [--write]        --write puts the weights into configs/policy.toml
"""

import json
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import Json, export, rows_of, serve
from numpy.typing import NDArray

Floats = NDArray[np.float64]
POLICY = Path(__file__).resolve().parent.parent / "configs/policy.toml"
CANDIDATES = 200
RIDGE = 0.3


@dataclass
class Example:
    repo: str
    group: str
    names: list[str]
    signals: Floats
    is_gold: Floats
    gold_count: int


def example_of(locarena: str, row: Json) -> Example:
    with tempfile.TemporaryDirectory() as folder:
        tree = export(row["mirror"], row["base_sha"], Path(folder) / "tree")
        gold = [path for path in row["gold_files"] if (tree / path).exists()]
        with serve([locarena, "serve", "graph", "--root", tree]) as server:
            reply = json.loads(server.call("resolve", query=row["issue"], limit=CANDIDATES, explain=True))
    group = Counter(Path(path).suffix for path in row["gold_files"]).most_common(1)[0][0]
    signals = np.array([file["signals"] for file in reply["files"]])
    is_gold = np.array([file["path"] in gold for file in reply["files"]], dtype=float)
    return Example(row["repo"].lower(), group, reply["signals"], signals, is_gold, len(gold))


def fit(examples: list[Example], used: Floats) -> Floats:
    """Newton's method. A repository with many rows counts for less than their number."""
    sizes = Counter(example.repo for example in examples)
    shares = np.array([sizes[example.repo] ** -0.5 for example in examples])
    weights = np.zeros(len(used))
    for _ in range(8):
        slope, curvature = 2 * RIDGE * weights, 2 * RIDGE * np.eye(len(used))
        for example, share in zip(examples, shares / shares.mean(), strict=True):
            if example.is_gold.any():
                signals = example.signals * used
                chances = np.exp(signals @ weights)
                chances /= chances.sum()
                centred = signals - chances @ signals
                slope -= share * example.is_gold @ centred / example.is_gold.sum()
                curvature += share * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(1.0, float(np.abs(step).max()))
    return weights


def score(example: Example, weights: Floats) -> list[float]:
    """Average precision, and whether gold is in the top 1 and the top 5."""
    hits = example.is_gold[np.argsort(-example.signals @ weights, kind="stable")][:10]
    precision = hits @ (np.cumsum(hits) / np.arange(1, len(hits) + 1)) / min(10, example.gold_count)
    return [float(precision), float(hits[:1].any()), float(hits[:5].any())]


def held_out(examples: list[Example], used: Floats) -> Floats:
    repos = {example.repo for example in examples}
    without = {repo: fit([example for example in examples if example.repo != repo], used) for repo in repos}
    return np.array([score(example, without[example.repo]) for example in examples])


def main(locarena: str, manifest: str, *flags: str) -> None:
    rows = rows_of(locarena, Path(manifest))
    with ThreadPoolExecutor(2) as pool:
        examples = [example for example in pool.map(lambda row: example_of(locarena, row), rows) if example.gold_count]
    names, policy = examples[0].names, POLICY.read_text()
    weights = fit(examples, np.ones(len(names)))
    groups = sorted({example.group for example in examples})
    print(f"| Signals | AP | Top 1 | Top 5 | {' | '.join(f'AP, {group}' for group in groups)} |")

    def show(title: str, scores: Floats) -> None:
        overall = scores.mean(axis=0)
        by_group = [f"{scores[[example.group == group for example in examples], 0].mean():.3f}" for group in groups]
        print(f"| {title} | {overall[0]:.3f} | {overall[1]:.0%} | {overall[2]:.0%} | {' | '.join(by_group)} |")

    show("All, fitted on these very rows", np.array([score(example, weights) for example in examples]))
    show("All", held_out(examples, np.ones(len(names))))
    for title, block in re.findall(r"(?m)^# (.+)\n((?:\w+ = .+\n)+)", policy.split("[weights]")[1]):
        left_out = re.findall(r"(?m)^\w+", block)
        show(f"Without: {title.lower()}", held_out(examples, np.array([float(n not in left_out) for n in names])))
    show("Only `body` and `test`", held_out(examples, np.array([float(n in ("body", "test")) for n in names])))
    if "--write" in flags:
        for name, weight in zip(names, weights, strict=True):
            policy = re.sub(rf"(?m)^{name} = \S+", f"{name} = {weight:.2f}", policy)
        POLICY.write_text(policy)


if __name__ == "__main__":
    main(*sys.argv[1:])
