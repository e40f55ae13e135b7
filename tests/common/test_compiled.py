"""Kernels recover from a corrupt numba cache, and never run twice."""

import importlib.util
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

SOURCE = """
from fpwb.common.compiled import kernel

@kernel
def double_value(x):
    return 2 * x

@kernel
def increment_counter(counter, x):
    counter[0] += 1
    if x < 0:
        raise ValueError(x)
    return double_value(x) + 1
"""


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """Return a function that imports the kernel anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "example_kernels.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def load_module():
        spec = importlib.util.find_spec("example_kernels")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.increment_counter

    return load_module


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_kernel_rebuilds_corrupt_cache(pattern, import_kernel, tmp_path):
    assert import_kernel()(counter := np.zeros(1), 1) == 3
    callee_entry, entry = sorted(tmp_path.rglob(pattern))
    callee_entry.write_bytes(b"")
    entry.write_bytes(b"")
    assert import_kernel()(counter, 1) == 3 and counter[0] == 2
    assert callee_entry.stat().st_size and entry.stat().st_size


def test_kernel_runs_once_when_it_raises(import_kernel):
    increment_counter, counter = import_kernel(), np.zeros(1)
    for expected in (1, 2):  # while compiling, and when compiled
        with pytest.raises(ValueError, match="-1"):
            increment_counter(counter, -1)
        assert counter[0] == expected


def test_kernel_runs_without_writable_cache(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from fpwb.common.compiled import kernel\nprint(kernel(lambda x: x + 1)(1))")
    (tmp_path / "__pycache__").touch()
    environment = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(script))
    assert subprocess.check_output([sys.executable, script], env=environment).strip() == b"2"
