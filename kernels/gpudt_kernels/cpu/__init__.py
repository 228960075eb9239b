"""The CPU back end: Numba kernels on NumPy arrays, on all cores."""
