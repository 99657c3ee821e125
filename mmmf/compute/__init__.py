"""SIMD vectors, cached kernels and threads. numba is imported only when a kernel first runs."""
