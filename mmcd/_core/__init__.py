"""Errors, resource limits, atomic writes, progress, linear algebra and compiled kernels."""
