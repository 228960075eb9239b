"""The wide CPU benchmark: odd shapes, every interface and every feature, beside the fastest peer.

python bench/wide.py FOLDER [shapes] [tables] [interfaces] [commands] [features] [scaling]
[selection]
"""

import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from operator import truediv
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from cpu import alone, load, measure
from peers import Data, run_gpudt, run_peer
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from timing import best_time, header, in_turns, row

import gpudt

dense = partial(gpudt.datasets.make_dense, random_state=11)
COLUMNS = ("gpudt, ms", "Fastest peer", "Peer, ms", "Ratio")


def fastest_peer(data, job="fit"):
    """Boosters grow one tree only for two classes or a number, and are slow at full depth."""
    boostable = data.regression or data.y.max() < 2
    names = ["LightGBM", "XGBoost"] if boostable and data.depth else ["YDF", "scikit-learn"]
    times = {
        name: best_time(partial(run_peer, name, job, data), 50 if len(data.y) < 10_000 else 2, 1)
        for name in (["scikit-learn"] if len(data.y) < 10_000 else names)
    }
    return min(times.items(), key=lambda item: item[1])


def compare(title, ours, peer):
    seconds = best_time(ours, 50, 1)
    row(title, seconds * 1e3, peer[0], peer[1] * 1e3, f"{peer[1] / seconds:.1f}x")


def fits(cells):
    for title, data in cells:
        compare(title, partial(run_gpudt, "fit", data), fastest_peer(data))


def shapes(_):
    random = np.random.default_rng(11)

    def cells():
        for n_rows in (150, 1000, 5000):
            yield (
                f"{n_rows:,} x {4 if n_rows < 200 else 28}, full depth",
                Data(*dense(n_rows, 4 if n_rows < 200 else 28), None),
            )
        for n_rows, n_columns in ((10_000, 28), (10_000_000, 28), (20_000, 2000), (1_000_000, 3)):
            yield f"{n_rows:,} x {n_columns:,}", Data(*dense(n_rows, n_columns), 10)
        yield "26 classes, 100,000 rows", Data(*dense(100_000, n_classes=26), 10)
        yield "1,000 classes, 20,000 rows", Data(*dense(20_000, n_classes=1000), 10)
        X, y = dense(400_000)
        frame = pd.DataFrame(X[:, 1:]).rename(columns=str)
        frame["id"] = pd.Categorical(random.permutation(10_000)[X[:, 0].argsort().argsort() // 40])
        yield "10,000 categories", Data(frame, y, 10)
        yield "50% missing", Data(np.where(random.random(X.shape) < 0.5, np.nan, X), y, 10)
        yield "Heavy ties", Data(X.round(), y, 10)
        yield "Skewed values", Data(np.exp(4 * X), y, 10)
        yield "Weights", Data(X, y, 10, random.random(len(y)))
        yield "Regression", Data(*dense(400_000, n_classes=None), 10)
        yield "Regression, full depth, 100,000 rows", Data(*dense(100_000, n_classes=None), None)

    header("Shapes: one fit, on 400,000 x 28 to depth 10 unless stated", "Table", *COLUMNS)
    fits(cells())


def tables(folder):
    header("Public tables: one fit to full depth", "Table", *COLUMNS)
    names = ("letter", "connect-4", "covertype-50k", "shuttle", "skin", "kddcup99")
    fits((name, load(folder, name, None)) for name in names)


def interfaces(folder):
    header("Interfaces: one fit to depth 10; the peer has its own best input", "Input", *COLUMNS)
    data = Data(*dense(400_000), 10)
    peer = fastest_peer(data)
    for order, dtype in ("C", "float32"), ("F", "float32"), ("C", "float64"), ("F", "float64"):
        X = np.array(data.X, dtype, order=order)
        compare(
            f"NumPy, {order} order, {dtype}", partial(run_gpudt, "fit", data._replace(X=X)), peer
        )
    data = load(folder, "census-income", 10)
    peer = fastest_peer(data)
    text = pd.read_parquet(Path(folder) / "census-income.parquet").drop(columns="target")
    frames = {
        "pandas, category": data.X,
        "pandas, text": text,
        "Polars, text": pl.from_pandas(text),
        "Arrow, text": pa.Table.from_pandas(text),
    }
    for name, X in frames.items():
        compare(f"census-income, {name}", partial(run_gpudt, "fit", data._replace(X=X)), peer)


PEER_SCRIPT = """
import sys, pandas, peers
X = pandas.read_csv(sys.argv[2], engine="pyarrow")
y = X.pop("target").factorize()[0]
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
peers.run_peer(sys.argv[1], sys.argv[3], peers.Data(X, y, 10))
"""


def commands(folder):
    def process(*arguments):
        command, here = [sys.executable, *arguments], Path(__file__).parent
        return partial(subprocess.run, command, cwd=here, check=True, capture_output=True)

    def numbers(n_rows, n_columns=28):
        X, y = dense(n_rows, n_columns)
        return pl.DataFrame(X).with_columns(target=y)

    header("The command line: a whole process, from a CSV file to depth 10", "Command", *COLUMNS)
    frames = {
        "150 x 4": numbers(150, 4),
        "10,000 x 28": numbers(10_000),
        "census-income": pl.read_parquet(Path(folder) / "census-income.parquet"),
        "1,000,000 x 28": numbers(10**6),
    }
    options = [
        "--target",
        "target",
        "--criterion",
        "entropy",
        "--prune",
        "none",
        "--max-depth",
        "10",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/table.csv"
        for title, frame in frames.items():
            frame.write_csv(path)
            peer = "scikit-learn" if len(frame) < 10_000 else "LightGBM"
            for command, job in ("fit", "fit"), ("cv", "folds"):
                ours, theirs = in_turns(
                    process("-m", "gpudt", command, path, *options),
                    process("-c", PEER_SCRIPT, peer, path, job),
                    rounds=3,
                )
                row(
                    f"`{command}`, {title}", ours * 1e3, peer, theirs * 1e3, f"{theirs / ours:.1f}x"
                )


def features(_):
    header("Features: one fit, on 400,000 x 28 to depth 10", "Option", *COLUMNS)
    data = Data(*dense(400_000), 10)
    peer = fastest_peer(data)
    for criterion in ("adjusted_gain", "gain_ratio", "gini", "chi2"):
        compare(
            f"criterion {criterion}",
            partial(run_gpudt, "fit", data._replace(criterion=criterion)),
            peer,
        )
    for name, value in (
        ("prune", "chi2"),
        ("prune", "pessimistic"),
        ("ccp_alpha", 1e-4),
        ("prune", "cv"),
    ):
        compare(f"{name} {value}", partial(run_gpudt, "fit", data, **{name: value}), peer)


def scaling(folder):
    def job(kind="fit", n_rows=400_000, n_columns=28, **options):
        return partial(run_gpudt, kind, Data(*dense(n_rows, n_columns), 10), **options)

    def factor(title, slow, fast, rounds):
        row(title, truediv(*in_turns(slow, fast, rounds=rounds)))

    header("Scaling, from 400,000 x 28 to depth 10", "Change", "Factor")
    tree = gpudt.DecisionTreeClassifier("entropy", prune=None, max_depth=10, device="cpu")
    folds = partial(gpudt.cross_validate, tree, *dense(400_000))
    factor("Time for 10x the rows", job(n_rows=4_000_000), job(), 7)
    factor("Time for 10x the columns", job(n_columns=280), job(), 7)
    factor("Time for 100 folds against 10", partial(folds, cv=100), partial(folds, cv=10), 3)
    factor("Speed of two threads, one tree", job(n_jobs=1), job(n_jobs=2), 30)
    factor("Speed of two threads, 10 folds", job("folds", n_jobs=1), job("folds", n_jobs=2), 7)
    megabytes = alone(measure, "gpudt", "fit", folder, 10_000_000, 10)[1]
    row("Peak extra memory over the input's size, 10M x 28", megabytes * 2**20 / (10**7 * 28 * 4))
    curve = partial(measure, "gpudt", "curve", folder, "census-income", None, prune="chi2")
    row("Peak extra MB, census-income, 10 folds x 10 sizes, full depth", alone(curve)[1])
    row("Seconds from Ctrl-C to exit, 10M x 28, worst of 4", max(map(interrupted, (0.3, 1, 2, 4))))


def interrupted(after):
    job = (
        "import gpudt; X, y = gpudt.datasets.make_dense(10**7);"
        "tree = gpudt.DecisionTreeClassifier(device='cpu'); tree.fit(X[:9000], y[:9000]);"
        "print(flush=True); tree.fit(X, y)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # A shell's background jobs inherit an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([sys.executable, "-c", job], preexec_fn=heed, **pipes) as child:
        child.stdout.readline()
        time.sleep(after)
        child.send_signal(signal.SIGINT)
        return best_time(child.wait, 1)


def selection(_):
    header("Pruning and model selection", "Job", *COLUMNS)
    X, y = dense(200_000)
    theirs, ours = (
        DecisionTreeClassifier(criterion="entropy"),
        gpudt.DecisionTreeClassifier(device="cpu"),
    )
    peer = "scikit-learn, unpruned", best_time(partial(theirs.fit, X, y), 1)
    compare("Default fit, inner folds included, 200,000 x 28", partial(ours.fit, X, y), peer)

    X, y, depths = X[:50_000], y[:50_000], range(1, 21)
    search = GridSearchCV(theirs, {"max_depth": depths}, cv=5, n_jobs=-1)
    peer = "GridSearchCV", best_time(partial(search.fit, X, y), 1)
    ours = gpudt.DecisionTreeClassifier("entropy", prune=None, device="cpu")
    choose = partial(gpudt.validation_curve, ours, X, y, param_name="max_depth", param_range=depths)
    compare("Depths 1 to 20 by 5 folds, 50,000 x 28", choose, peer)

    X, y = X[:10_000], y[:10_000]
    peer = "scikit-learn, one fit x 5,000", best_time(partial(theirs.fit, X, y)) * len(y) / 2
    compare("Leave-one-out, 10,000 x 28", partial(gpudt.cross_validate, ours, X, y, cv="loo"), peer)


if __name__ == "__main__":
    parts = {
        f.__name__: f for f in (shapes, tables, interfaces, commands, features, scaling, selection)
    }
    run_gpudt("folds", Data(*dense(20_000), 3))
    for part in sys.argv[2:] or parts:
        parts[part](sys.argv[1])
