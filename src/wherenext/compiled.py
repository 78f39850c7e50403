"""Numba decorators, with a cache that cannot go stale.

Numba checks only the file of a cached function, not its callees or types. So the cache folder is
named after all of the package's source.
"""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, event, registry
from numba.core.runtime import rtsys

from wherenext import execution

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    folder = _cache_folder()
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        compiled = _jit(function)
        if folder and not numba.config.DISABLE_JIT:
            compiled._cache = _QuickCache(function)
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = theirs


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and that neither creates nor returns arrays.

    It counts no references, which would cost more than the work when tuples of arrays are passed.
    """
    return cast(Function, _jit(function, no_cpython_wrapper=True, _nrt=False))


def summing(function: Function) -> Function:
    """Like `inner`, but free to reorder sums, so that they use vector instructions."""
    return cast(Function, _jit(function, no_cpython_wrapper=True, _nrt=False, fastmath={"reassoc"}))


def allocating(function: Function) -> Function:
    """Compile a function that only kernels call, and that creates arrays."""
    return cast(Function, _jit(function, no_cpython_wrapper=True))


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:
        return function
    return _Dispatcher(function, targetoptions=_OPTIONS | options, pipeline_class=_compiler)


def _compiler(*arguments: Any) -> Any:
    from wherenext.compiler import Compiler

    return Compiler(*arguments)


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    """Compiles a callee once for each type, and not again for each constant that it is given."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads a cached kernel without first importing the whole compiler, and SciPy with it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@functools.cache
def _cache_folder() -> str:
    """Return where to cache kernels, or "" if nowhere is writable."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode() + path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("wherenext")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return ""
    return str(folder) if os.access(folder, os.W_OK) else ""


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow, and then shows how far it has come."""

    begun = ended = 0

    def on_start(self, compiling: Any) -> None:
        if part := _part_of(compiling):
            if not self.begun:
                logging.getLogger(__name__).info(
                    "Compiling for this machine; later runs skip this."
                )
            self.begun += 1
            execution.show_status(f"Compiling {part}: function {self.begun}")

    def on_end(self, compiling: Any) -> None:
        if _part_of(compiling):
            self.ended += 1
            if self.ended == self.begun:
                execution.show_status("")


def _part_of(compiling: Any) -> str:
    """Return the part of the package that a function is in, or "" if it is not ours."""
    package, _, module = compiling.data["dispatcher"].py_func.__module__.partition(".")
    return str(module.partition(".")[0]) if package == "wherenext" else ""


event.register("numba:compile", _Announcer())
