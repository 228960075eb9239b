"""The CUDA kernels as programs: they compile, fit in registers, and are launched sparingly."""

import inspect
import os
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import device_arrays
import gpudt
from conftest import HARDWARE
from gpudt import DecisionTreeClassifier, datasets, devices
from problems import Problem, every_path, same_tree

needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


def kernels():
    """Every function that asks which thread or block it is."""
    modules = ("counting", "searching", "refining", "partition", "passes")
    return {
        name: function
        for module in (import_module(f"gpudt_kernels.cuda.{name}") for name in modules)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if "cuda" in function.__code__.co_names
    }


@pytest.fixture
def launches(gpu, monkeypatch):
    counts, start = Counter(), gpu.start

    def counted(kernel, *args):
        counts[kernel.__name__] += 1
        start(kernel, *args)

    monkeypatch.setattr(gpu, "start", counted)
    return counts


@needs_numba_cuda
@pytest.mark.xdist_group("compiler")
@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
def test_every_kernel_compiles_to_a_cubin_without_spills(capability):
    from gpudt_kernels.cuda import compiler

    assert len(kernels()) > 20
    for name, kernel in kernels().items():
        binary, log = compiler.link(compiler.to_ptx(kernel, capability), capability)

        assert binary.cubin.startswith(b"\x7fELF"), name
        # Spilled registers would go to the stack, which is local memory.
        assert re.findall(r"(\d+) stack.*?(\d+) bytes lmem", log) == [("0", "0")], (name, log)


def test_every_kernel_runs(launches):
    """compute-sanitizer watches this test."""
    for problem, options in every_path(3000):
        fitted = problem.fit(device="cuda", **options)

        same_tree(fitted, reference := problem.fit(device="numpy", **options))
        assert_array_equal(fitted.apply(problem.X), reference.apply(problem.X))
    gpudt.split_scores(*datasets.make_dense(100, 2), device="cuda")

    assert launches.keys() == kernels().keys()


@needs_numba_cuda
def test_tiny_cases_on_numbas_simulator():
    """The simulator checks every index, which compiled kernels do not. It needs its own process."""
    script = Path(__file__).with_name("simulation.py")
    environment = os.environ | {
        "NUMBA_ENABLE_CUDASIM": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }

    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == kernels().keys()


def test_launches_and_downloads_do_not_grow_with_trees_or_nodes(gpu, launches):
    X, y = datasets.make_dense(8000, 4)
    tree = DecisionTreeClassifier("entropy", prune=None, min_samples_leaf=100, device="cuda")

    def cost(n_trees, depth):
        launches.clear()
        device_arrays.downloads.clear()
        samples = [np.arange(i, len(y)) for i in range(n_trees)]
        gpudt.fit_many(tree.set_params(max_depth=depth), X, y, samples)
        return np.array([launches.total(), len(device_arrays.downloads)])

    assert_array_equal(cost(1, 4), cost(12, 4))
    assert_array_equal(cost(12, 4) - cost(12, 3), cost(12, 2) - cost(12, 1))
    assert all(cost(12, 2) - cost(12, 1) <= [20, 6])


@pytest.mark.parametrize(
    ("options", "scoring", "weighted"),
    [
        ({}, None, False),
        ({"class_weight": "balanced"}, ["accuracy", "roc_auc", "f1_macro", "neg_log_loss"], True),
        (None, ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"], False),
        (None, None, True),
    ],
)
def test_scores_are_the_cpus_and_nothing_per_row_returns_to_the_host(
    gpu, options, scoring, weighted
):
    regression = options is None
    X, y = datasets.make_dense(40_000, 2, n_classes=None if regression else 2)
    X[:, 1] = X[:, 1].round()
    weights = np.random.default_rng(0).random(len(y)).round(2) if weighted else None
    options = {"max_depth": 2, "cv": 2, "categorical_features": [1], **(options or {})}

    def scores(X, device):
        tree = Problem(X, y, weights, regression).estimator(device=device, **options)
        asked = {"cv": 2, "scoring": scoring, "sample_weight": weights}
        return [
            gpudt.cross_validate(tree, X, y, return_estimator=True, **asked).scores,
            gpudt.learning_curve(tree, X, y, train_sizes=2, **asked).train_scores,
        ]

    device_arrays.downloads.clear()
    on_gpu = scores(gpu.xp.asarray(X), "cuda")

    assert_equal(on_gpu, scores(X, "cpu"))
    if not HARDWARE:  # only the stand-in for CuPy counts its downloads
        bin_edges, again, *others = sorted(device_arrays.downloads, reverse=True)
        assert bin_edges == again == 4096 * 8
        assert max(others) < 2000


def test_categories_of_a_device_array_are_those_of_a_host_array(gpu):
    X, y = datasets.make_dense(3000, 3)
    X[:, 0], X[::7, 0] = X[:, 0].round(1), np.nan
    options = {"max_depth": 4, "categorical_features": [0]}

    fitted = DecisionTreeClassifier(**options).fit(gpu.xp.asarray(X[:500]), y[:500])

    same_tree(fitted, reference := DecisionTreeClassifier(**options).fit(X[:500], y[:500]))
    assert_array_equal(fitted.apply(gpu.xp.asarray(X)), reference.apply(X))


def test_device_arrays_are_used_in_place(gpu):
    X, y = datasets.make_dense(3000, 3)
    on_gpu = gpu.xp.asarray(X)
    tree = DecisionTreeClassifier(max_depth=3)

    backend = devices.open_backend(
        "auto", gpudt.table.make_table(on_gpu), -1, devices.Work(0, 1, 1, True)
    )
    fitted = tree.fit(on_gpu, gpu.xp.asarray(y))

    address = [a.__cuda_array_interface__["data"][0] for a in (backend.cells.singles, on_gpu)]
    assert address[0] == address[1]
    same_tree(fitted, reference := DecisionTreeClassifier(max_depth=3, device="numpy").fit(X, y))
    assert_array_equal(fitted.predict(on_gpu), reference.predict(X))


@pytest.mark.parametrize("options", [{"cv": 4}, {"cv": 3, "scoring": "roc_auc"}, {"cv": "loo"}])
def test_evaluations_equal_the_cpus(gpu, options):
    X, y = datasets.make_dense(60 if options["cv"] == "loo" else 2000, 3)
    prune = None if options["cv"] == "loo" else "cv"
    trees = [DecisionTreeClassifier(max_depth=4, prune=prune, device=d) for d in ("cuda", "numpy")]

    ours, theirs = (gpudt.cross_validate(tree, X, y, **options) for tree in trees)
    curves = [gpudt.learning_curve(tree, X, y, train_sizes=2, cv=2) for tree in trees]

    assert_array_equal(ours.scores, theirs.scores)
    assert_array_equal(ours.probabilities, theirs.probabilities)
    assert_array_equal(curves[0].test_scores, curves[1].test_scores)


def test_running_out_of_memory_halves_the_batch(gpu, monkeypatch):
    from gpudt_kernels.cuda.backend import CudaBackend

    problem, plant, sizes = (
        Problem(*datasets.make_dense(1000, 3), None, False),
        CudaBackend.plant,
        [],
    )

    def plant_few(self, samples, *args):
        sizes.append(len(samples))
        if sum(map(len, samples)) > room:
            raise MemoryError("out of memory")
        return plant(self, samples, *args)

    monkeypatch.setattr(CudaBackend, "plant", plant_few)
    room = 2600
    same_tree(problem.fit(max_depth=3, device="cuda"), problem.fit(max_depth=3, device="numpy"))
    assert sizes == [6, 3, 3]

    room = 999
    with pytest.raises(MemoryError, match="not enough memory to grow one tree on 1,000 rows"):
        problem.fit(max_depth=3, device="cuda")


def test_a_table_too_large_for_the_card_is_refused_or_left_to_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "free_bytes", lambda: 50_000)
    monkeypatch.setattr(devices, "_soonest", lambda *_: "cuda")
    problem = Problem(*datasets.make_dense(1000, 3), None, False)

    with pytest.raises(MemoryError, match="on the GPU, which has"):
        problem.fit(device="cuda")
    same_tree(problem.fit(device="auto"), problem.fit(device="numpy"))


def test_cuda_without_its_packages_says_how_to_install_them(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    monkeypatch.setattr(devices, "_cuda_fault", devices._cuda_fault.__wrapped__)

    with pytest.raises(RuntimeError, match=r"CuPy and numba-cuda are missing.*\[cuda12\]"):
        DecisionTreeClassifier(device="cuda").fit([[0], [1]], [0, 1])
