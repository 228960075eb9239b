"""Time the command line's start, a small cross-validation, and reading a large CSV.

python bench/reading.py [--megabytes 1000] [--titanic titanic.csv]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

BYTES_A_ROW = 140
TIMED = """
import sys, time, duckdb, pyarrow, gpudt.reading
duckdb.execute("SET enable_progress_bar = false")
path, start = sys.argv[1], time.perf_counter()
{}
print(time.perf_counter() - start)
"""
READERS = {
    "gpudt.read_table": "gpudt.read_table(path)",
    "DuckDB, types from a sample": "duckdb.read_csv(path).to_arrow_table()",
    "DuckDB, types from every row": "duckdb.read_csv(path, sample_size=-1).to_arrow_table()",
}


def write_csv(path: Path, megabytes: int) -> None:
    """Ten fractions, five whole numbers, four categories and a class."""
    columns = [
        *(f"round(hash(i, {k}) % 1000000 / 997, 4) AS x{k}" for k in range(10)),
        *(f"hash(i, {k}) % 10000 AS n{k}" for k in range(10, 15)),
        *(f"'kind' || hash(i, {k}) % 40 AS c{k}" for k in range(15, 19)),
        "['yes', 'no'][1 + (hash(i) % 2)::INT] AS y",
    ]
    rows = f"range({megabytes * 10**6 // BYTES_A_ROW}) AS rows(i)"
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.sql(f"SELECT {', '.join(columns)} FROM {rows}").to_csv(str(path))


def time_command(*arguments: str) -> float:
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
        start = time.perf_counter()
        command = [sys.executable, "-m", "gpudt", *arguments]
        subprocess.run(command, check=True, capture_output=True, env=environment)
        return time.perf_counter() - start


def time_reader(code: str, path: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", TIMED.format(code), path]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    parser.add_argument("--titanic", help="Kaggle's titanic.csv")
    options = parser.parse_args()
    repeats = range(options.repeats)

    commands = {"gpudt --help": ["--help"]}
    if options.titanic:
        commands["gpudt cv, empty compile cache"] = ["cv", options.titanic, "--target", "Survived"]
    for name, arguments in commands.items():
        print(f"{name:<32}{min(time_command(*arguments) for _ in repeats):7.2f} s")

    with TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "large.csv"), options.megabytes)
        print(f"\nA CSV of {path.stat().st_size / 1e6:,.0f} MB, into an Arrow table")
        runs = [[time_reader(code, path) for code in READERS.values()] for _ in repeats]
    best = list(map(min, zip(*runs, strict=True)))
    for name, seconds in zip(READERS, best, strict=True):
        print(f"{name:<32}{seconds:7.2f} s   gpudt takes {best[0] / seconds:.2f}x")


if __name__ == "__main__":
    main()
