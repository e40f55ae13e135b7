import errno
import functools
import linecache
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np
import pytest

import fpwb
from fpwb.common import cache
from fpwb.texture.features import describe_all
from fpwb.texture.vectors import compute_vectors

PRINT = fpwb.open_dataset("sample")[0]
CALLS = []


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("FPWB_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_LEGACY_ROOTS", [str(tmp_path / "legacy")])
    monkeypatch.setattr(cache, "MEMORY", cache._MemoryCache())
    CALLS.clear()
    return cache.get_cache_directory()


def make_descriptor(factor, version="1"):
    def describe_print(print_):
        CALLS.append(print_.name)
        return [factor * print_.image.mean(), print_.dpi]

    describe_print.version = version
    return describe_print


def compute_vector(describe_print, print_=PRINT):
    return describe_all([print_], describe_print).vectors[0].tolist()


def test_key_depends_on_content_not_name():
    assert (
        compute_vector(make_descriptor(1)) == compute_vector(make_descriptor(1), replace(PRINT, name="other"))
        and len(CALLS) == 1
    )
    assert compute_vector(make_descriptor(1), replace(PRINT, dpi=520))[1] == 520
    assert compute_vector(make_descriptor(1), replace(PRINT, image=PRINT.image // 2)) != compute_vector(
        make_descriptor(1)
    )


def test_custom_function_is_cached_only_with_version(cache_directory):
    compute_vector(make_descriptor(1, None)), compute_vector(make_descriptor(1, None))
    assert CALLS == ["print", "print"] and not cache_directory.exists()
    assert compute_vector(make_descriptor(2))[0] == 2 * compute_vector(make_descriptor(1))[0]
    compute_vector(make_descriptor(1, "2"))
    assert len(CALLS) == 5


def test_wrapper_has_its_own_key():
    @functools.wraps(fpwb.describe)
    def describe_doubled(print_):
        return 2 * fpwb.describe(print_)

    assert 2 * compute_vector(fpwb.describe)[0] == compute_vector(describe_doubled)[0]


SOURCES = {
    "function": "def describe(print_):\n    return [NUMBER]\ndescribe.version = 1",
    "default": "def describe(print_, k=NUMBER):\n    return [k]\ndescribe.version = 1",
    "lambda": "describe = [lambda p: [1], lambda p: [2]][NUMBER - 1]\ndescribe.version = 1",
    "call": (
        "class Custom:\n    version = 1\n    def __call__(self, p):\n        return [NUMBER]\n"
        "describe = Custom()"
    ),
    "inherited": (
        "class Base:\n    @staticmethod\n    def value():\n        return NUMBER\n"
        "class Custom(Base):\n    version = 1\n    def __call__(self, p):\n        return [super().value()]\n"
        "describe = Custom()"
    ),
    "constant": (
        "class Custom:\n    version, k = 1, NUMBER\n    def __call__(self, p):\n        return [self.k]\n"
        "describe = Custom()"
    ),
    "attribute": (
        "from dataclasses import dataclass\ndef value():\n    return NUMBER\n@dataclass\nclass Custom:\n"
        "    function: object\n    version = 1\n"
        "    def __call__(self, p):\n        return [self.function()]\n"
        "describe = Custom(value)"
    ),
    "memoized": (
        "import functools\n@functools.cache\ndef describe(p):\n    return [NUMBER]\ndescribe.version = 1"
    ),
    "partial": (
        "import functools\ndef value(k, p):\n    return [k]\n"
        "describe = functools.partial(value, NUMBER)\ndescribe.version = 1"
    ),
}


def define_descriptor(text, origin, path):
    """Execute `text` as a file, as a notebook cell or without source, and return its `describe`."""
    name = str(path) if origin == "file" else f"<{origin} {hash(text)}>"
    if origin == "file":
        path.write_text(text)
    if origin == "cell":
        linecache.cache[name] = len(text), None, text.splitlines(True), name
    exec(compile(text, name, "exec"), scope := {"__name__": "__main__"})
    return scope["describe"]


@pytest.mark.parametrize("origin", ["file", "cell", "exec"])
@pytest.mark.parametrize("kind", SOURCES)
def test_source_edit_invalidates_entries(kind, origin, cache_directory, tmp_path):
    for number in (1, 2, 1):
        text = SOURCES[kind].replace("NUMBER", str(number))
        assert compute_vector(define_descriptor(text, origin, tmp_path / "own.py")) == [number]
    assert len(list(cache_directory.glob("*"))) == (0 if origin == "exec" or kind == "lambda" else 2)


def test_function_from_modified_file_is_not_cached(tmp_path):
    old, new = (
        define_descriptor(SOURCES["function"].replace("NUMBER", number), "file", tmp_path / "own.py")
        for number in "12"
    )
    assert compute_vector(old) == [1] and compute_vector(new) == [2]


def test_changed_settings_or_code_miss_cache(cache_directory, monkeypatch):
    assert compute_vector(fpwb.Descriptor(offset=0)) != compute_vector(fpwb.Descriptor())
    monkeypatch.setattr(cache, "_hash_sources", lambda: "another release")
    compute_vector(fpwb.Descriptor())
    assert len(list(cache_directory.iterdir())) == 3
    monkeypatch.setattr(fpwb, "_IMPORTED", 0)  # as if every file had been edited since
    compute_vector(fpwb.Descriptor(bands=2))
    assert cache.clear_cache() == 3 and not list(cache_directory.iterdir())


def test_corrupt_entry_is_recomputed(cache_directory):
    expected = compute_vector(make_descriptor(1))
    (entry,) = cache_directory.iterdir()
    compute_vector(make_descriptor(2))
    (other,), valid_content = set(cache_directory.iterdir()) - {entry}, entry.read_bytes()
    for content in (
        b"",
        valid_content[:-9],
        valid_content[:200] + b"\xff" + valid_content[201:],
        other.read_bytes(),
    ):
        entry.write_bytes(content)
        assert compute_vector(make_descriptor(1)) == expected
    assert len(CALLS) == 6


def test_full_disk_does_not_raise(cache_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", raise_disk_full)
    assert compute_vector(make_descriptor(1)) == compute_vector(make_descriptor(1, None)) and not list(
        cache_directory.iterdir()
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_cache_requires_private_directory(cache_directory):
    compute_vector(make_descriptor(1))
    assert [path.stat().st_mode & 0o777 for path in (cache_directory, *cache_directory.iterdir())] == [
        0o700,
        0o600,
    ]
    cache_directory.chmod(0o777)
    compute_vector(make_descriptor(1))
    assert len(CALLS) == 2


def test_concurrent_writers_agree(cache_directory):
    def compute_repeatedly(_):
        for _ in range(10):
            yield compute_vector(make_descriptor(3))
            cache.clear_cache()

    with ThreadPoolExecutor(4) as pool:
        results = sum(pool.map(lambda i: list(compute_repeatedly(i)), range(4)), [])
    assert results == [compute_vector(make_descriptor(3, None))] * 40


def test_killed_batch_resumes(cache_directory, tmp_path):
    script = tmp_path / "batch.py"
    text = """if True:
        import os, sys, joblib, numpy, fpwb
        from fpwb.texture.features import describe_all
        calls = []
        def descriptor(print_):
            calls.append(1)
            if len(calls) > int(sys.argv[1]):
                os._exit(9)
            return print_.image[200]
        descriptor.version = "1"
        with joblib.parallel_config(n_jobs=1):
            numpy.save(sys.argv[2], describe_all(fpwb.open_dataset("sample")[:8], descriptor).vectors)
    """
    script.write_text(text)
    # Neither run may compute more than five of the eight, so the second can finish only by resuming.
    exit_codes = [
        subprocess.run([sys.executable, script, "5", tmp_path / "out.npy"]).returncode for _ in range(2)
    ]
    assert exit_codes == [9, 0]
    assert np.array_equal(
        np.load(tmp_path / "out.npy"), [print_.image[200] for print_ in fpwb.open_dataset("sample")[:8]]
    )


def test_running_workers_follow_cache_variable(monkeypatch):
    prints = fpwb.open_dataset("sample")
    with joblib.parallel_config("loky", n_jobs=2):
        describe_all(prints[:4])
        cache_directory = cache.get_cache_directory()
        before = set(cache_directory.iterdir())
        monkeypatch.setenv("FPWB_CACHE", "off")
        describe_all(prints[4:8])
    assert before and set(cache_directory.iterdir()) == before


def test_default_cache_is_in_memory_and_returns_copies(tmp_path, monkeypatch):
    monkeypatch.delenv("FPWB_CACHE")
    monkeypatch.setattr(cache, "write_file", None)
    compute_arrays = cache.memoize(compute_vectors, [make_descriptor(1)])
    for _ in range(3):
        vector = compute_arrays(PRINT)["0"]
        assert vector.tolist() == pytest.approx([PRINT.image.mean(), PRINT.dpi])
        vector.fill(0)
    assert len(CALLS) == 1 and cache.get_cache_directory() is None and not list(tmp_path.iterdir())
    monkeypatch.setenv("FPWB_CACHE", "off")
    compute_vector(make_descriptor(1))
    assert len(CALLS) == 2


def test_memory_cache_evicts_oldest_entry_at_limit(monkeypatch):
    monkeypatch.delenv("FPWB_CACHE")
    compute_vector(make_descriptor(1))
    monkeypatch.setattr(cache, "MAX_MEMORY_BYTES", 2.5 * cache.MEMORY.byte_count)
    for factor, expected_calls in [(2, 2), (3, 3), (2, 3), (1, 4)]:
        compute_vector(make_descriptor(factor))
        assert len(CALLS) == expected_calls and len(cache.MEMORY.entries) == 2
