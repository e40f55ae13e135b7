"""Forking needs a process with one thread, so the batches run in a script."""

import json
import subprocess
import sys
from functools import partial

import psutil
import pytest

import fpwb
from fpwb.common import memoize
from fpwb.common.forking import is_stateless
from fpwb.minutiae.matching import Matcher

SCRIPT = """
import json, os, sys, threading, time, warnings
import joblib, numpy as np
import fpwb
from fpwb.common import cache, map_parallel

def get_pid(item):
    if item == 7:
        raise fpwb.FpwbError("invalid item")
    if item == 8:
        warnings.warn("unusual item")
    if item == 90:
        cache.MEMORY.insert_entry("key", {"value": np.array(item)})
    if item == -1:
        print(os.getpid(), flush=True)
        time.sleep(60)
    if item == -2:
        raise ZeroDivisionError
    return os.getpid()

def is_forked(**options):
    with joblib.parallel_config(n_jobs=2, **options):
        return set(map_parallel(get_pid, range(10, 70))) != {os.getpid()}

report = {"user function": is_forked()}
get_pid.__module__ = "fpwb.example"
"""
BATCHES = """
report |= {"default": is_forked(), "again": is_forked(), "threading": is_forked(backend="threading")}
with joblib.parallel_config(n_jobs=2), warnings.catch_warnings(record=True) as records:
    results = list(map_parallel(get_pid, range(100), "Label"))
    try:
        list(map_parallel(get_pid, [10] * 60 + [-2]))
    except ZeroDivisionError:
        report["raised"] = is_forked()
report |= {"failure": vars(results[7]), "warnings": [str(record.message) for record in records]}
report["cached"] = int(cache.MEMORY.entries["key"]["value"])
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
print(json.dumps(report | {"other thread": is_forked()}))
"""


def test_only_stateless_functions_qualify():
    assert is_stateless(memoize(fpwb.extract_minutiae, fpwb.Extractor()))
    assert not is_stateless(partial(fpwb.extract_minutiae, extractor=fpwb.Extractor(skeleton=lambda x: x)))
    assert is_stateless(partial(fpwb.match, settings=Matcher()))
    assert not is_stateless(fpwb.Gallery().search)


def test_long_batch_forks_when_safe_and_keeps_side_results():
    is_linux = sys.platform == "linux"
    assert json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT + BATCHES])) == {
        **dict.fromkeys(["default", "again", "raised"], is_linux),
        **dict.fromkeys(["user function", "threading", "other thread"], False),
        "failure": {"index": 7, "reason": "invalid item"},
        "warnings": ["unusual item"],
        "cached": 90,
    }


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_workers_exit_when_parent_is_killed():
    batch = "with joblib.parallel_config(n_jobs=2): list(map_parallel(get_pid, [10] * 60 + [-1]))"
    with subprocess.Popen([sys.executable, "-c", SCRIPT + batch], stdout=subprocess.PIPE) as parent:
        assert int(parent.stdout.readline()) in [child.pid for child in psutil.Process(parent.pid).children()]
        parent.kill()
        parent.communicate(timeout=30)  # returns when every worker has closed the pipe
