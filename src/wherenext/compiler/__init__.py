"""Numba's compiler, without the work that kernels do not need. Only a cold cache imports it."""

from wherenext.compiler.pipeline import Compiler

__all__ = ["Compiler"]
