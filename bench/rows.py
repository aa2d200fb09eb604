"""Peak memory to select 5 of 7,500 synthetic rows from 400 MiB, in each format. On Linux, with pyarrow installed."""

import argparse
import csv
import gzip
import importlib
import json
import multiprocessing
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import Json
from speed import LOCARENA, measure

ROWS = 7500
# Nearly all of a row is its patch, which can't be passed over as an unused column can.
PATCH_LINES = 800
PARQUET: dict[str, Json] = {
    "snappy": {},
    "uncompressed": {"compression": "none"},
    "gzip": {"compression": "gzip", "compression_level": 1},
    "zstd": {"compression": "zstd"},
    "lz4": {"compression": "lz4"},
    "brotli": {"compression": "brotli", "compression_level": 1},
    "v2-pages": {"data_page_version": "2.0"},
    "no-dictionary": {"use_dictionary": False},
    "delta": {"use_dictionary": False, "column_encoding": {"patch": "DELTA_BYTE_ARRAY"}},
    "delta-length": {"use_dictionary": False, "column_encoding": {"patch": "DELTA_LENGTH_BYTE_ARRAY"}},
}


def rows() -> Iterator[Json]:
    chance = random.Random(1)
    for number in range(ROWS):
        added = "".join(f"+    {chance.randbytes(32).hex()}\n" for _ in range(PATCH_LINES))
        yield {
            "instance_id": f"bench__repo-{number}",
            "repo": "bench/repo",
            "base_commit": chance.randbytes(20).hex(),
            "problem_statement": f"Report {number}: it fails",
            "patch": f"--- a/src/a.py\n+++ b/src/a.py\n@@ -1,0 +1,{PATCH_LINES} @@\n{added}",
        }


def write_files(folder: Path) -> None:
    table = list(rows())
    lines = "".join(json.dumps(row) + "\n" for row in table)
    (folder / "rows.jsonl").write_text(lines)
    (folder / "rows.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 1))
    (folder / "rows.json").write_text(json.dumps(table))
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)
    # Imported by name, so that checking this folder's types doesn't need it.
    columns = importlib.import_module("pyarrow").Table.from_pylist(table)
    for name, options in PARQUET.items():
        importlib.import_module("pyarrow.parquet").write_table(columns, folder / f"rows.{name}.parquet", **options)


def main(folder: Path, locarena: Path) -> None:
    # A child's peak starts at its parent's size, so this process must stay small.
    writer = multiprocessing.Process(target=write_files, args=[folder])
    writer.start()
    writer.join()
    assert writer.exitcode == 0, "the files could not be written"
    selections = set()
    for file in sorted(folder.glob("rows.*")):
        dataset = f'dataset = {{ path = "{file.name}", max = 5 }}\n'
        (folder / "round.toml").write_text(f'{dataset}incumbent.use = "text"\nchallenger.use = "graph"\n')
        selected = folder / f"selected.{file.name}.jsonl"
        figures = measure([locarena, "materialize-dataset", "round.toml", "--output", selected], folder)
        print(f"{file.name}, {file.stat().st_size >> 20} MiB: {figures}", flush=True)
        selections.add(selected.read_text())
    assert len(selections) == 1, "the formats gave different rows"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locarena", type=Path, default=LOCARENA)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().locarena.resolve())
