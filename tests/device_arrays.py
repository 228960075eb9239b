"""A stand-in for CuPy: NumPy's functions, on arrays that refuse to mix with the host's.

If CuPy is installed, each function and method must exist there too, and fit any known signature.
"""

import inspect
from functools import cache
from importlib.util import find_spec

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

HAS_CUPY = find_spec("cupy")
downloads = []  # the size in bytes of each copy to the host


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, memory):
        self.memory = memory

    @property
    def __cuda_array_interface__(self):
        return self.memory.__array_interface__

    def get(self):
        downloads.append(self.memory.nbytes)
        return self.memory.copy()

    def __array__(self, *args, **kwargs):
        raise TypeError("implicit copy to the host")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return call(getattr(ufunc, method), *args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        if function in (np.array, np.asarray):  # by `like=`
            return asarray(args[0])
        return call(function, *args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.memory, name)
        if name == "tolist":
            return found
        return (lambda *a, **k: call(found, *a, **k)) if callable(found) else wrap(found)

    def __getitem__(self, index):
        return wrap(self.memory[unwrap(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.memory[unwrap(index, host_allowed=True)] = unwrap(value)

    def __len__(self):
        return len(self.memory)

    def __iter__(self):
        return map(wrap, self.memory)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())


def wrap(result):
    if type(result) is tuple:
        return tuple(map(wrap, result))
    return (
        DeviceArray(np.asarray(result)) if isinstance(result, np.ndarray | np.generic) else result
    )


def unwrap(value, host_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(unwrap(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a host array was mixed with device arrays")
    return value.memory if isinstance(value, DeviceArray) else value


@cache
def signature_in_cupy(name, is_method):
    import cupy

    try:
        return inspect.signature(getattr(cupy.ndarray if is_method else cupy, name))
    except ValueError:  # compiled, with no signature on record
        return None


def fit_cupy(function, args, kwargs):
    owner = getattr(function, "__self__", None)
    is_method = isinstance(owner, np.ndarray)
    name = (owner if isinstance(owner, np.ufunc) else function).__name__
    if (signature := signature_in_cupy(name, is_method)) and not isinstance(owner, np.ufunc):
        signature.bind(*[owner] * is_method, *args, **kwargs)


def call(function, *args, **kwargs):
    if HAS_CUPY:
        fit_cupy(function, args, kwargs)
    return wrap(function(*unwrap(args), **{name: unwrap(value) for name, value in kwargs.items()}))


def asarray(array):
    return array if isinstance(array, DeviceArray) else DeviceArray(np.array(array))


def empty(shape, dtype=float):
    """Small arrays start as junk, so that a read before a write shows."""
    array = np.empty(shape, dtype)
    if array.nbytes < 1 << 20:
        array.view(np.uint8)[...] = 0xA5
    return DeviceArray(array)


def __getattr__(name):
    found = getattr(np, name)
    return found if isinstance(found, np.ufunc) else lambda *a, **k: call(found, *a, **k)
