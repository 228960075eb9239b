"""Grow tiny trees on Numba's CUDA simulator and print the kernels run. test_cuda.py runs this."""

import warnings
from unittest import mock

import numpy as np
from numba import cuda

import gpudt
from device_arrays import DeviceArray
from emulation import PretendGpu
from gpudt import devices
from gpudt_kernels import bins
from gpudt_kernels.cuda import backend
from problems import every_path, same_tree


def on_host(value):
    if isinstance(value, tuple):
        return type(value)._make(map(on_host, value))
    return value.memory.reshape(-1) if isinstance(value, DeviceArray) else np.asarray(value)[()]


class SimulatedGpu(PretendGpu):
    block = 8

    def start(self, kernel, n_blocks, args, values):
        self.launches[kernel.__name__] += 1
        # Left to itself the simulator copies each argument, and so loses writes to shared views.
        arguments = tuple(map(on_host, args))
        with mock.patch.dict(kernel.__globals__, cuda=Current()):
            cuda.jit(lambda: kernel(*arguments))[n_blocks, self.block]()


class Current:
    """The simulator's `cuda` module for the launch in hand."""

    def __getattr__(self, name):
        from numba.cuda.simulator.kernel import _get_kernel_context

        return getattr(_get_kernel_context(), name)


warnings.simplefilter("error", RuntimeWarning)
gpu = SimulatedGpu(memory=1 << 20)
with (
    mock.patch("gpudt_kernels.cuda.gpu.Gpu", lambda: gpu),
    mock.patch.object(devices, "_cuda_fault", lambda: None),
    mock.patch.object(bins, "MOST_BINS", 8),
    mock.patch.object(backend, "SMALL", 25),
):
    for problem, options in every_path(40):
        fitted, reference = (problem.fit(device=device, **options) for device in ("cuda", "numpy"))
        same_tree(fitted, reference)
        assert (fitted.apply(problem.X) == reference.apply(problem.X)).all()
    gpudt.split_scores([[0], [1]], [0, 1], device="cuda")
print(*gpu.launches)
