"""Choosing and opening a back end."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpudt.table import Table
from gpudt_kernels.numpy_backend import NumpyBackend
from gpudt_kernels.protocol import Backend


def training_work(table: Table, rows: int, width: int, max_depth: int | None) -> float:
    return 0.0


def prediction_work(table: Table, depth: int) -> float:
    return 0.0


def open_backend(device: str, table: Table, n_jobs: int | None, work: float) -> Backend:
    return NumpyBackend(table.cells)


def fastest(function: Callable[..., None], n: int) -> Callable[..., Any]:
    return function
