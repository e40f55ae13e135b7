"""A parallel map with progress reporting, in which an invalid item does not abort the batch."""

import html
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from multiprocessing.dummy import Process as PoolThread
from typing import Any

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fpwb.common.errors import FpwbError
from fpwb.common.forking import can_fork, is_stateless, map_forked

type ProgressCallback = Callable[[str, int, int], None]
_PROGRESS_CALLBACK: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)
_PROGRESS_DELAY_S, _REDRAW_INTERVAL_S, _JOIN_TIMEOUT_S = 1.0, 0.25, 1.0
_MIN_ITEMS_PER_PROCESS = 24  # amortizes the cost of a fork


class _ProgressBar(tqdm):
    monitor_interval = 0  # starts no monitor thread, which would prevent forking


@dataclass(frozen=True)
class Failure:
    """The result for an item that could not be processed.

    Parameters
    ----------
    index : int
        Index of the item in the batch.
    reason : str
        Error message.
    """

    index: int
    reason: str


def _run_task(function: Callable[[Any], Any], batch: Sequence[Any], index: int, parent_pid: int) -> Any:
    """Apply `function` to the only item of `batch`, which a lazy sequence thus loads in the worker.

    In a thread, an unexpected exception is returned rather than raised: joblib would truncate its traceback.
    """
    try:
        return function(batch[0])
    except FpwbError as error:
        return Failure(index, str(error))
    except Exception as error:
        if os.getpid() != parent_pid:
            raise
        return error


def map_parallel[Result](
    function: Callable[[Any], Result], items: Sequence[Any], progress: str | None = None
) -> Iterator[Result | Failure]:
    """Apply `function` to each item on all cores, or on the workers that `joblib.parallel_config` selects.

    The default workers are threads or, for a long batch of fpwb's own functions, forked processes.

    Parameters
    ----------
    function : callable
        Function of one item.
    items : sequence
        Inputs. A lazy sequence is loaded in the workers, so memory does not grow with its length.
    progress : str, optional
        Label of a progress bar.

    Yields
    ------
    object or Failure
        The results in input order, with a Failure wherever `function` raised FpwbError.
    """
    # BLAS threads would oversubscribe the cores. Closing the generator cancels the pending tasks.
    with threadpool_limits(1, "blas"), closing(_run_tasks(function, items)) as results:
        for result in track_progress(results, progress, len(items)) if progress else results:
            if isinstance(result, Exception):
                raise result
            yield result


def _run_tasks(function: Callable[[Any], Any], items: Sequence[Any]) -> Generator[Any]:
    """Yield each item's result, from forked processes if they are safe and faster, or else from joblib."""
    backend, job_count = joblib.parallel.get_active_backend()
    # A backend that the user has selected ignores the preference.
    is_default = type(backend) is not type(joblib.parallel.get_active_backend(prefer="threads")[0])
    pool_size = joblib.effective_n_jobs(job_count or -1) if is_default else 0
    pool_size = min(pool_size, len(items) // _MIN_ITEMS_PER_PROCESS)
    indices, pid = range(len(items)), os.getpid()
    if pool_size > 1 and is_stateless(function) and can_fork():
        yield _run_task(function, items[:1], 0, pid)  # loads the compiled code once, for all workers
        yield from map_forked(lambda i: _run_task(function, items[i : i + 1], i, pid), indices[1:], pool_size)
        return
    return_as = "generator" if backend.supports_return_generator else "list"
    tasks = (joblib.delayed(_run_task)(function, items[i : i + 1], i, pid) for i in indices)
    existing_threads = set(threading.enumerate())
    results = joblib.Parallel(n_jobs=job_count or -1, prefer="threads", return_as=return_as)(tasks)
    new_threads = set(threading.enumerate()) - existing_threads
    try:
        for result in results:  # noqa: UP028  # `yield from` would close `results` outside the filter below.
            yield result
    finally:
        if isinstance(results, Generator):
            with warnings.catch_warnings(action="ignore"):
                results.close()
        # A remaining thread prevents forking, and aborts the process if Python exits while it is in OpenCV.
        for thread in new_threads:
            if isinstance(thread, PoolThread):
                thread.join(_JOIN_TIMEOUT_S)


@contextmanager
def report_progress_to(callback: ProgressCallback) -> Iterator[None]:
    """Call `callback(label, completed, total)` instead of drawing progress bars. It may raise to cancel."""
    with _PROGRESS_CALLBACK.set(callback):
        yield


def track_progress[Item](items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Yield `items`, and report progress to the callback, the notebook or the terminal.

    Parameters
    ----------
    items : iterable
        Items to yield.
    label : str
        Text of the progress bar.
    total : int
        Number of items.

    Yields
    ------
    object
        Each item, unchanged.
    """
    if callback := _PROGRESS_CALLBACK.get():
        for count, item in enumerate(items, 1):
            callback(label, count, total)
            yield item
    elif "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        yield from _track_in_notebook(items, html.escape(label), total)
    else:
        yield from _ProgressBar(items, label, total, leave=None, delay=_PROGRESS_DELAY_S, disable=None)


def _track_in_notebook[Item](items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Draw an HTML bar. JupyterLab styles tqdm's stderr as an error, and a widget is lost on reload."""
    from IPython.display import DisplayHandle

    handle, redraw_time = DisplayHandle(), time.monotonic() + _PROGRESS_DELAY_S
    draw = handle.display
    try:
        for count, item in enumerate(items, 1):
            if time.monotonic() > redraw_time:
                bar = f'{label} <progress value="{count}" max="{total}"></progress> {count}/{total}'
                draw({"text/html": bar}, raw=True)
                draw, redraw_time = handle.update, time.monotonic() + _REDRAW_INTERVAL_S
            yield item
    finally:
        if draw == handle.update:
            draw({"text/html": ""}, raw=True)


def report_failures(failures: Sequence[Failure], count: int, *, allow_all: bool = False) -> None:
    """Warn of `failures` among `count` prints. If all failed, raise FpwbError unless `allow_all`."""
    if len(failures) == count and not allow_all:
        raise FpwbError(f"No print can be used: {failures[0].reason if failures else 'prints is empty.'}")
    if failures:
        message = f"{len(failures)} of {count} prints cannot be used; see .failures. {failures[0].reason}"
        warnings.warn(message, stacklevel=3)
