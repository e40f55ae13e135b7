"""Forked worker processes for large batches of fpwb functions, which avoid contention for the GIL.

A forked process starts in milliseconds and sees its parent's code and data, unlike a spawned one. It loses
side effects, so only stateless functions qualify, and their warnings and cached features are sent back.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import cv2

from fpwb.common.cache import MEMORY
from fpwb.common.parameters import Parameters

_CHUNK_SIZE = 4
_task: Callable[[int], Any]  # set in a worker process


def is_stateless(value: Any) -> bool:
    """Return whether `value` consists only of fpwb's module-level functions and immutable settings."""
    match value:
        case partial():
            return is_stateless((value.func, value.args, *value.keywords.values()))
        case tuple() | list():
            return all(map(is_stateless, value))
        case Parameters():
            return is_stateless([getattr(value, item.name) for item in fields(value)])
        case FunctionType():
            return str(value.__module__).startswith("fpwb.") and not value.__closure__
    return isinstance(value, str | int | float | Path | None)


def can_fork() -> bool:
    """Return whether forking is safe. It is not on macOS, or while another thread may hold a lock."""
    thread_count = len(sys._current_frames())  # includes the threads that `threading` did not start
    return sys.platform == "linux" and thread_count == 1 and not multiprocessing.parent_process()


def map_forked(task: Callable[[int], Any], indices: range, worker_count: int) -> Generator[Any]:
    """Yield `task(index)` for each of `indices`, in order. Closing the generator cancels pending tasks."""
    thread_count, context = cv2.getNumThreads(), multiprocessing.get_context("fork")
    cv2.setNumThreads(1)  # stops OpenCV's thread pool, which a fork would not copy
    executor = ProcessPoolExecutor(worker_count, context, _start_worker, (task,))
    try:
        outputs = executor.map(_run_in_worker, indices, chunksize=_CHUNK_SIZE, buffersize=8 * worker_count)
        for result, messages, entries in outputs:
            for key, arrays in entries.items():
                MEMORY.insert_entry(key, arrays)
            for message in messages:
                warnings.warn(message, stacklevel=1)
            yield result
    finally:
        executor.shutdown(cancel_futures=True)
        cv2.setNumThreads(thread_count)


def _start_worker(task: Callable[[int], Any]) -> None:
    global _task
    _task = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles an interrupt.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _run_in_worker(index: int) -> tuple[Any, list[Any], Any]:
    MEMORY.pending_entries = {}
    with warnings.catch_warnings(record=True) as records:
        result = _task(index)
    return result, [record.message for record in records], MEMORY.pending_entries
