"""The CPU benchmark: gpudt beside scikit-learn, YDF, XGBoost and LightGBM, in one run.

python bench/cpu.py FOLDER, where FOLDER holds census-income, flights and adult as Parquet.
"""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from peers import CORES, PEERS, Data, run_gpudt, run_peer
from timing import best_time, header, row

import gpudt

EXACT = ["scikit-learn", "YDF"]
# The boosters are left out where they would take minutes: they are slow at full depth.
WORKLOADS = [
    ("fit", 1_000_000, 10, PEERS),
    ("fit", 200_000, None, PEERS),
    ("fit", "census-income", 12, PEERS),
    ("folds", 200_000, 10, PEERS),
    ("folds", "census-income", 12, PEERS),
    ("folds", "flights", None, EXACT),
    ("curve", 50_000, None, EXACT),
    ("curve", "adult", None, EXACT),
]
TITLES = {"fit": "Fit", "folds": "10 folds", "curve": "10 folds x 10 sizes"}
SAMPLES = {"fit": 1, "folds": 9, "curve": 49.5}  # rows trained on, in tables


def load(folder, table, depth):
    if isinstance(table, int):
        return Data(*gpudt.datasets.make_dense(table, random_state=11), depth)
    X = pd.read_parquet(Path(folder) / f"{table}.parquet")
    y = X.pop("target").factorize(sort=True)[0]
    return Data(X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y, depth)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, job, *source, **options):
    """Seconds, peak extra megabytes and rows, after a small job has loaded the library."""
    data = load(*source)

    def run(job, data):
        return run_gpudt(job, data, **options) if name == "gpudt" else run_peer(name, job, data)

    run("folds", Data(data.X[:5000], data.y[:5000], 3))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    return best_time(lambda: run(job, data), 5), megabytes("VmHWM") - before, len(data.y)


def alone(function, *args):
    """In a fresh process, so that no library's idle threads or freed memory affect another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def training(folder):
    names = ["gpudt", *PEERS]
    header(
        "Seconds (peak extra MB)", "Workload", *names, "gpudt, M rows/s", "Ratio to fastest peer"
    )
    for job, table, depth, peers in WORKLOADS:
        results = {
            name: alone(measure, name, job, folder, table, depth) for name in ["gpudt", *peers]
        }
        cells = [
            "{:.3g} ({:.0f})".format(*results[name]) if name in results else None for name in names
        ]
        seconds, _, n_rows = results.pop("gpudt")
        label = f"dense {table:,} x 28" if isinstance(table, int) else table
        title = f"{TITLES[job]}, {label}, {f'depth {depth}' if depth else 'full depth'}"
        ratio = min(results.values())[0] / seconds
        row(title, *cells, n_rows * SAMPLES[job] / seconds / 1e6, f"**{ratio:.1f}x**")


def prediction():
    from sklearn.tree import DecisionTreeClassifier

    X, y = gpudt.datasets.make_dense(1_200_000)
    ours = run_gpudt("fit", Data(X[:200_000], y[:200_000], None))
    theirs = DecisionTreeClassifier(criterion="entropy").fit(X[:200_000], y[:200_000])
    header(
        "Prediction with a full tree of 200,000 rows, ms",
        "Rows x 28",
        "gpudt",
        "scikit-learn",
        "Ratio",
    )
    for n_rows, repeats in ((1_000_000, 7), (1, 2000)):
        times = [
            1e3 * best_time(lambda m=m, n=n_rows: m.predict(X[-n:]), repeats)
            for m in (ours, theirs)
        ]
        row(f"{n_rows:,}", *times, f"**{times[1] / times[0]:.1f}x**")


def first_use():
    job = (
        "import time, gpudt; X, y = gpudt.datasets.make_dense(20_000);"
        "tree = gpudt.DecisionTreeClassifier(prune=None, device='cpu');"
        "start = time.perf_counter(); tree.fit(X, y); print(time.perf_counter() - start)"
    )
    header("The first fit in a process, seconds", "Kernels", "Time")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("Compiled", "Loaded from the cache"):
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "stderr": subprocess.DEVNULL}
            row(state, float(subprocess.check_output([sys.executable, "-c", job], **options)))


if __name__ == "__main__":
    import lightgbm
    import xgboost

    print(
        f"{CORES} cores; scikit-learn {version('scikit-learn')}, YDF {version('ydf')}, "
        f"XGBoost {xgboost.__version__}, LightGBM {lightgbm.__version__}"
    )
    first_use()
    training(sys.argv[1])
    prediction()
