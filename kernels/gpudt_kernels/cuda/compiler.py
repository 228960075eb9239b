"""From a Python kernel to a cubin. None of this needs a GPU."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numba import types

from gpudt_kernels import cache
from gpudt_kernels.lowering import register_functions, signature

Kernel = Callable[..., None]
BLOCK = 256  # threads

_compiling = threading.Lock()


class Binary(NamedTuple):
    entry: str
    cubin: bytes


def to_ptx(kernel: Kernel, capability: tuple[int, int]) -> str:
    from numba import cuda

    register_functions()
    # numba-cuda 0.30 asks the current device what to compile helpers for, whatever `cc` says,
    # and still calls `np.row_stack`, which NumPy 2.5 removed.
    device = SimpleNamespace(compute_capability=capability)
    with (
        _compiling,
        mock.patch("numba.cuda.dispatcher.get_current_device", lambda: device),
        mock.patch.object(np, "row_stack", np.vstack, create=True),
    ):
        arguments = signature(kernel, types.CPointer)
        return str(cuda.compile_ptx(kernel, arguments, cc=capability, launch_bounds=BLOCK)[0])


def link(ptx: str, capability: tuple[int, int]) -> tuple[Binary, str]:
    """The machine code, and the assembler's report on its registers and memory."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_{}{}".format(*capability), verbose=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    cubin = bytes(linker.link("cubin").code)
    (entry,) = re.findall(r"\.entry\s+([^\s(]+)", ptx)
    return Binary(entry, cubin), linker.get_info_log()


def build(kernel: Kernel, capability: tuple[int, int]) -> Binary:
    """Compile `kernel`, or read it from the cache."""
    name = "{}-sm_{}{}-{}".format(kernel.__name__, *capability, version("numba-cuda"))
    path = cache.folder() / "cuda" / name
    if path.exists():
        entry, _, cubin = path.read_bytes().partition(b"\n")
        return Binary(entry.decode(), cubin)
    cache.announce("CUDA")
    binary = link(to_ptx(kernel, capability), capability)[0]
    with suppress(OSError):  # nowhere to write, so each process compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_bytes(binary.entry.encode() + b"\n" + binary.cubin)
        draft.replace(path)
    return binary


def parameters(kernel: Kernel) -> list[tuple[np.dtype[Any], bool]]:
    """The type of each machine parameter, and whether it is an array. Tuples are spread out."""

    def spread(kind: Any) -> Iterator[tuple[np.dtype[Any], bool]]:
        if isinstance(kind, types.BaseTuple):
            for field in kind:
                yield from spread(field)
        else:
            is_array = isinstance(kind, types.CPointer)
            yield np.dtype(str(kind.dtype if is_array else kind)), is_array

    return list(spread(types.Tuple(signature(kernel, types.CPointer))))


def flatten(args: tuple[Any, ...]) -> list[Any]:
    flat: list[Any] = []
    for arg in args:
        if isinstance(arg, tuple):
            flat += flatten(arg)
        else:
            flat.append(arg)
    return flat
