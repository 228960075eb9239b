import shutil
import sys
from importlib.util import find_spec

import pytest

from gpudt import devices

HARDWARE = devices._cuda_fault() is None
CAN_EMULATE = bool(sys.platform == "linux" and find_spec("numba_cuda") and shutil.which("gcc"))


@pytest.fixture
def gpu(monkeypatch):
    """Make device="cuda" work: on the real GPU if there is one, or else on the emulation."""
    if not (HARDWARE or CAN_EMULATE):
        pytest.skip("emulating a GPU needs Linux, gcc and numba-cuda")
    from gpudt_kernels.cuda.gpu import Gpu

    if HARDWARE:
        one = Gpu()
    else:
        from emulation import EmulatedGpu

        one = EmulatedGpu()
        monkeypatch.setattr(devices, "_cuda_fault", lambda: None)
        monkeypatch.setattr(devices, "_started", set())
    monkeypatch.setattr("gpudt_kernels.cuda.gpu.Gpu", lambda: one)
    return one


@pytest.fixture(params=["numpy", "cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["numpy", "cpu", *["cuda"] * HARDWARE])
def fast_device(request):
    return request.param


@pytest.fixture(params=["cpu", "cuda"])
def binned_device(request):
    """The back ends that search histograms."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


def pytest_report_header():
    return f"device='cuda': {devices.report()[-1].detail if HARDWARE else 'emulated on the CPU'}"


def pytest_addoption(parser):
    parser.addoption("--no-memory-pool", action="store_true", help="for compute-sanitizer")


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: runs the CUDA back end, on a GPU if there is one")
    if config.getoption("--no-memory-pool"):
        import cupy

        cupy.cuda.set_allocator(None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "gpu" in item.fixturenames or any(
            value == "cuda" for value in values if type(value) is str
        ):
            item.add_marker("cuda")
            if not HARDWARE:  # one worker compiles the emulated kernels, and not each of them
                item.add_marker(pytest.mark.xdist_group("emulation"))
