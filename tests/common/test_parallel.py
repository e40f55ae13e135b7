import threading
import time

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fpwb import FpwbError
from fpwb.common.parallel import Failure, map_parallel


def test_map_preserves_order_and_reports_failures():
    def halve_number(number):
        if number % 2:
            raise FpwbError(f"{number} is odd.")
        return number // 2

    assert list(map_parallel(halve_number, [2, 3, 8])) == [1, Failure(1, "3 is odd."), 4]


def test_map_joins_workers_before_raising():
    running, barrier = set(), threading.Barrier(2)

    def process_item(item):
        barrier.wait()
        if item == "invalid":
            raise ZeroDivisionError
        running.add(item)
        time.sleep(0.2)
        running.remove(item)

    with joblib.parallel_config(n_jobs=2), pytest.raises(ZeroDivisionError):
        list(map_parallel(process_item, ["invalid", "slow"]))
    assert not running


def test_map_follows_joblib_config():
    with joblib.parallel_config(n_jobs=1):
        assert set(map_parallel(lambda _: threading.get_ident(), range(20))) == {threading.get_ident()}


def test_map_limits_blas_threads_temporarily():
    def count_threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        expected = count_threads(0)
        assert list(map_parallel(count_threads, range(3))) == [{1}] * 3
        assert count_threads(0) == expected
