"""The numba kernel decorator, with cache recovery and a listener for the first compilation."""

import atexit
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import update_wrapper
from traceback import walk_tb
from typing import Any

import numba
from numba.core import event
from numba.core.errors import NumbaError
from numba.extending import typeof_impl

# Reassociation lets reductions vectorize. "nnan" and "ninf" are omitted, so NaN and infinity stay valid.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: Any = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
_LOCK_TIMEOUT_S = 20


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` to serial code that releases the GIL, and cache the machine code on disk.

    A kernel may call only kernels of its own file: numba's cache does not track other files.
    Each new combination of argument types, including read-only arrays, compiles again.

    Parameters
    ----------
    function : callable
        A function that numba can compile in nopython mode.

    Returns
    -------
    callable
    """
    return _Kernel(function)


class _Kernel:
    """A numba dispatcher that is replaced if its cache fails. Other kernels call the same machine code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        try:
            self.dispatcher = numba.njit(function, cache=True, **_OPTIONS)
        except RuntimeError:  # No cache directory is writable, so each process compiles.
            self.dispatcher = numba.njit(function, **_OPTIONS)

    def __call__(self, *args: Any) -> Any:
        try:
            if FIRST_USE.has_compiled and not self.dispatcher.overloads:
                with _lock_cache(self.dispatcher):
                    return self.dispatcher(*args)
            return self.dispatcher(*args)
        except Exception as error:
            if not _is_cache_error(error):
                raise
            for value in (self, *self.dispatcher.py_func.__globals__.values()):  # A callee may have failed.
                if isinstance(value, _Kernel):
                    is_writable = _flush_cache(value.dispatcher.py_func) and not isinstance(error, OSError)
                    value.dispatcher = numba.njit(value.dispatcher.py_func, cache=is_writable, **_OPTIONS)
        return self.dispatcher(*args)


typeof_impl.register(_Kernel, lambda value, _: numba.typeof(value.dispatcher))


def _lock_cache(dispatcher: Any) -> ExitStack:
    """Wait for a process that is compiling the same kernel, so that its result is loaded from the cache."""
    from filelock import FileLock

    stack, function = ExitStack(), dispatcher.py_func
    if directory := dispatcher.stats.cache_path:
        with suppress(OSError):  # including a timeout: without the lock, the work is only duplicated
            path = os.path.join(directory, f"{function.__module__}.{function.__name__}.lock")
            stack.enter_context(FileLock(path, _LOCK_TIMEOUT_S))
    return stack


def _is_cache_error(error: Exception) -> bool:
    """Return whether numba raised `error` while loading or storing code, before the kernel ran.

    A corrupt cache raises arbitrary types. An exception of the machine code itself has no numba frame.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return not isinstance(error, NumbaError) and any(module.startswith("numba.") for module in modules)


def _flush_cache(function: Callable[..., Any]) -> bool:
    with suppress(OSError, RuntimeError):
        numba.njit(function, cache=True).recompile()
        return True
    return False


class _CompileListener(event.Listener):
    """At a process's first compilation, print a notice and start a subprocess. A cache hit emits no event.

    numba compiles one function at a time. The ridge kernels begin any extraction, so they start a second
    process, which compiles the matcher meanwhile. Only machine code passes between the two, by the cache.
    """

    has_compiled, needs_helper = False, True

    def on_start(self, compile_event: Any) -> None:
        dispatcher = compile_event.data["dispatcher"]
        module = str(dispatcher.py_func.__module__)
        if self.has_compiled or not module.startswith("fpwb."):
            return
        self.has_compiled = True
        print("fpwb is compiling its inner loops. This happens once, and takes seconds.", file=sys.stderr)
        has_spare_core = (os.process_cpu_count() or 1) > 1 and not multiprocessing.parent_process()
        is_cached_ridge_kernel = module.startswith("fpwb.ridges.") and dispatcher.stats.cache_path
        if self.needs_helper and has_spare_core and is_cached_ridge_kernel:
            command = [sys.executable, "-P", "-m", "fpwb.cli.warm_up", "matcher"]
            streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            with suppress(OSError):
                process = subprocess.Popen(command, env=environment, **streams)
                atexit.register(process.wait)
                atexit.register(process.kill)  # runs first

    def on_end(self, compile_event: Any) -> None:
        """Ignore the event."""


event.register("numba:compile", FIRST_USE := _CompileListener())
